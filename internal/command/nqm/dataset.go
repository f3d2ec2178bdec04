package nqm

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/storage"
	"datastash/plugin"
)

func (h *Hub) createDataset(ctx context.Context) error {
	name := h.job.datasetName
	if file := storage.TrimCompressionExt(h.job.source); name == "" {
		name = fmt.Sprintf("%s [%s]", strings.TrimSuffix(file, path.Ext(file)), time.Now().UTC().Format(time.RFC3339))
	}
	answer, err := h.sendCommand(ctx, "/commandSync/dataset/create", h.job.definition(name).appendJSON(nil), plugin.NewID())
	if err == nil && answer.Response.ID == "" {
		err = errors.New("the hub's answer has no id")
	}
	if err != nil {
		return fmt.Errorf("cannot create the dataset: %w", err)
	}
	h.job.dataset, h.created = answer.Response.ID, true
	h.log.Info(fmt.Sprintf("created the dataset %q, with the id %q", name, h.job.dataset))
	return nil
}

func named(name string, k kind, items ...*literal) *literal {
	return &literal{kind: k, name: name, items: items}
}

func scalar(name string, k kind, value string) *literal {
	return &literal{kind: k, name: name, text: value}
}

// definition describes a new dataset.
func (j *Job) definition(name string) *literal {
	fields, index := j.inferredSchema(), named("uniqueIndex", list)
	if j.schema != nil {
		fields = spellOut(j.schema)
	}
	for _, key := range j.keys {
		index.items = append(index.items, named("", object, scalar("asc", text, key.text)))
		f := fields.member(key.text)
		if f == nil {
			f = fields
			for _, level := range j.path(key.text) {
				f = f.member(level)
			}
		}
		if f.is(object) {
			f.put(scalar("index", boolean, "true"))
			f.put(scalar("unique", boolean, "true"))
		}
	}
	fields.name = "schema"
	return named("", object, scalar("name", text, name), index, fields)
}

func (j *Job) inferredSchema() *literal {
	root := named("", object)
	for _, c := range j.columns {
		f, typeName := root, "String"
		for _, level := range j.path(c.name) {
			if f.member(level) == nil {
				f.put(named(level, object))
			}
			f = f.member(level)
		}
		if c.kind == numberField {
			typeName = "Number"
		}
		f.put(scalar("type", text, typeName))
	}
	return root
}

// spellOut copies a schema, with {type: "Number"} for each "Number".
func spellOut(group *literal) *literal {
	out := named(group.name, object)
	for _, member := range group.items {
		switch typ := member.member("type"); {
		case member.is(text):
			member = named(member.name, object, scalar("type", text, member.text))
		case member.is(object) && !typ.is(text) && !typ.is(list):
			member = spellOut(member)
		}
		out.items = append(out.items, member)
	}
	return out
}

func (l *literal) appendJSON(dst []byte) []byte {
	switch l.kind {
	case null:
		return append(dst, "null"...)
	case text:
		return event.AppendJSONString(dst, l.text)
	case list:
		dst = append(dst, '[')
		for _, item := range l.items {
			dst = append(item.appendJSON(dst), ',')
		}
		return closeWith(dst, ']')
	case object:
		dst = append(dst, '{')
		for _, item := range l.items {
			dst = append(item.appendJSON(append(event.AppendJSONString(dst, item.name), ':')), ',')
		}
		return closeWith(dst, '}')
	}
	return append(dst, l.text...)
}
