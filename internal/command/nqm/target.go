package nqm

import (
	"strings"
)

// field is one leaf of a dataset's schema.
type field struct {
	// name has dots between the levels, except in the first generation.
	name  string
	kind  fieldKind
	array bool
}

type fieldKind int

const (
	textField fieldKind = iota
	numberField
	// otherField is a date or the like, which is sent as text.
	otherField
)

func kindOf(typeName string) fieldKind {
	switch strings.ToLower(typeName) {
	case "number":
		return numberField
	case "string":
		return textField
	}
	return otherField
}

// readTarget judges each key by its own shape, since configs mix the generations.
func (c *Config) readTarget() {
	target := c.want(c.root.member("targetDataset"), text, object)
	c.mapping = c.want(c.root.member("schemaMapping"), list, object)
	if c.mapping.is(list) && len(c.mapping.items) == 0 {
		c.mapping = nil
	}
	if c.schema = c.want(c.root.member("schema"), object); c.schema != nil && len(c.schema.items) == 0 {
		c.schema = nil
	}
	scheme := c.want(target.member("scheme"), object)
	listed := scheme.member("fields")
	lists := listed.is(list) && len(listed.items) > 0 && listed.items[0].member("name") != nil
	switch {
	case !target.is(object) || c.schema != nil || c.mapping.is(object):
		c.generation = third
	case lists:
		c.generation = first
	default:
		c.generation = second
	}
	if c.dataset = c.text(target.member("id")); target.is(text) {
		c.dataset = target.text
	}
	if c.schema == nil {
		c.schema = scheme
	}
	if lists && c.schema == scheme {
		c.readListedFields(listed)
	} else if c.schema != nil {
		c.readFields("", c.schema)
	}
	c.readKeys(target.member("uniqueIndex"))
	c.readKeys(c.root.member("primaryKey"))
	c.checkMapping()
}

func (c *Config) readListedFields(listed *literal) {
	for _, item := range listed.items {
		name := item.member("name")
		if !name.is(text) {
			c.errorf(item.span, "this field has no name")
			continue
		}
		c.fields = append(c.fields, field{name: name.text, kind: kindOf(c.text(item.member("storageType")))})
		if key := item.member("key"); key != nil && key.text == "true" {
			c.keys = append(c.keys, name)
		}
	}
}

// readFields reads "Number", {type: "Number"}, ["Number"] and objects of those.
func (c *Config) readFields(prefix string, group *literal) {
	for _, member := range group.items {
		f, typ := field{name: prefix + member.name, kind: otherField}, member
		if inner := typ.member("type"); inner.is(text) || inner.is(list) {
			typ = inner
		}
		if f.array = typ.is(list); f.array && len(typ.items) > 0 {
			if typ = typ.items[0]; typ.member("type").is(text) {
				typ = typ.member("type")
			}
		}
		switch {
		case typ.is(object) && len(typ.items) > 0 && !f.array:
			c.readFields(f.name+".", typ)
			continue
		case typ.is(text):
			f.kind = kindOf(typ.text)
		case !typ.is(object) && !typ.is(list):
			c.errorf(typ.span, "the field %q has no type", f.name).WithHint(`write "String", "Number" or "Date"`)
		}
		c.fields = append(c.fields, f)
	}
}

// readKeys reads names, or a hub's own {asc: name}.
func (c *Config) readKeys(keys *literal) {
	if keys = c.want(keys, list, text); keys.is(text) && keys.text != "" {
		c.keys = []*literal{keys}
	}
	if !keys.is(list) || len(keys.items) == 0 {
		return
	}
	c.keys = nil
	for _, key := range keys.items {
		if key.is(object) && len(key.items) == 1 {
			key = key.items[0]
		}
		if c.want(key, text) != nil {
			c.keys = append(c.keys, key)
		}
	}
}

func (c *Config) checkMapping() {
	if c.mapping == nil {
		if c.generation == second {
			c.errorf(c.place("schemaMapping"), "the config has no schemaMapping").
				WithHint(`list the columns in order, as in [{target: "name"}, {}], where {} skips one`)
		}
		return
	}
	for _, item := range c.mapping.items {
		target := item
		if c.mapping.is(list) && item.kind != null {
			target = c.want(item, object).member("target")
			if target == nil && item.is(object) && len(item.items) > 0 && item.items[0].name != "target" {
				c.warnf(item.span, "this column is skipped, since it has no target")
			}
		}
		if target == nil || target.is(null) {
			continue
		}
		if name := c.text(target); name != "" && c.schema != nil && c.generation != first && c.field(name) == nil {
			c.errorf(target.span, "the schema has no field %q", name).WithHint("add it to the schema, or skip the column").Suggest(name, c.fieldNames())
		}
	}
}

// readsHeader reports whether columns are known by the names in the first record.
func (c *Config) readsHeader() bool { return c.generation == third && !c.mapping.is(list) }

func (c *Config) field(name string) *field {
	for i := range c.fields {
		if c.fields[i].name == name {
			return &c.fields[i]
		}
	}
	return nil
}

func (c *Config) fieldNames() (names []string) {
	for _, f := range c.fields {
		names = append(names, f.name)
	}
	return names
}

// path returns the levels of a field's name.
func (c *Config) path(name string) []string {
	if c.generation == first || strings.Contains("."+name+".", "..") {
		return []string{name}
	}
	return strings.Split(name, ".")
}
