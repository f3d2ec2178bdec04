package nqm

import (
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/plugin"
)

// node is a member of the documents that are sent: a value, an array of values
// or an object. It is left out of a row that ends before its first column.
type node struct {
	name    string
	first   int
	columns []int
	array   bool
	members []*node
	// label is what is written before the value.
	label []byte
}

func (n *node) add(path []string, index int, c *column) *node {
	for _, name := range path {
		i := slices.IndexFunc(n.members, func(m *node) bool { return m.name == name })
		if i < 0 {
			i, n.members = len(n.members), append(n.members, &node{name: name, first: index, label: append(event.AppendJSONString(nil, name), ':')})
		}
		n = n.members[i]
	}
	n.columns, n.array = append(n.columns, index), c.array
	return n
}

// appendMembers writes each member that the row has, followed by end.
func (n *node) appendMembers(dst []byte, row []event.Field, end string) []byte {
	for _, m := range n.members {
		if m.first < len(row) {
			dst = append(m.appendValue(append(dst, m.label...), row), end...)
		}
	}
	return dst
}

func (n *node) appendValue(dst []byte, row []event.Field) []byte {
	switch {
	case n.members != nil:
		return closeWith(n.appendMembers(append(dst, '{'), row, ","), '}')
	case !n.array:
		return row[n.first].Value.AppendJSON(dst)
	}
	dst = append(dst, '[')
	for _, i := range n.columns {
		if i < len(row) {
			dst = append(row[i].Value.AppendJSON(dst), ',')
		}
	}
	return closeWith(dst, ']')
}

// closeWith ends a list of items that each have a comma after them.
func closeWith(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

// document is how rows are written: a JSON object without its last brace, and
// with a comma after each member.
type document struct {
	columns []column
	// plain has the fields that are written as they are: all, or an upsert's keys.
	plain node
	// updates are an upsert's other fields, in a list called updatesName.
	updates     node
	updatesName string
}

func (j *Job) document() (*document, error) {
	d := &document{columns: j.columns}
	if j.upsert && j.generation == third {
		d.updatesName = "__update"
	} else if j.upsert {
		d.updatesName = "update"
	}
	for i := range j.columns {
		c := &j.columns[i]
		path := j.path(c.name)
		if j.upsert && !c.key {
			d.updates.add([]string{c.name}, i, c).label = j.updateLabel(path)
			continue
		}
		if path[0] == d.updatesName || path[0] == "datasetId" && !j.bulk {
			return nil, diag.Errorf(c.span, "the field %q would be overwritten, since the hub's request has a member of that name", c.name).
				WithHint("give the field another name")
		}
		d.plain.add(path, i, c)
	}
	return d, nil
}

func (j *Job) updateLabel(path []string) []byte {
	if j.generation == third {
		return append(event.AppendJSONString([]byte(`{"m":"r","p":`), strings.Join(path, ".")), `,"v":`...)
	}
	pointer := ""
	for _, name := range path {
		pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
	}
	return append(event.AppendJSONString([]byte(`{"method":"replace","pointer":`), pointer), `,"value":`...)
}

// Encode implements plugin.Encoder.
func (d *document) Encode(c *plugin.Chunk, e *event.Event) error {
	start := len(c.Data)
	c.Data = d.plain.appendMembers(append(c.Data, '{'), e.Fields, ",")
	if d.updatesName == "" {
		return nil
	}
	c.SetRoute(c.Data[start:]) // the key, by which upserts are ordered
	c.Data = append(event.AppendJSONString(c.Data, d.updatesName), ":["...)
	c.Data = append(closeWith(d.updates.appendMembers(c.Data, e.Fields, "},"), ']'), ',')
	return d.checkKey(e.Fields)
}

// checkKey refuses a row without a key, since all such rows would replace each other.
func (d *document) checkKey(row []event.Field) error {
	name, blank := "", true
	for i := range d.columns {
		if !d.columns[i].key {
			continue
		}
		if name = d.columns[i].name; i >= len(row) || row[i].Value.IsNull() {
			blank = true
			break
		}
		text, isText := row[i].Value.Str()
		blank = blank && isText && text == ""
	}
	if blank {
		return fmt.Errorf("the key %s is empty", name)
	}
	return nil
}
