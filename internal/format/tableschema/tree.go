package tableschema

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/config/yaml"
)

// node is a value of a descriptor, with its position.
type node = logstash.Value

// readTree reads JSON or YAML. The YAML parser would refuse some JSON, such as an escaped surrogate pair.
func readTree(file *diag.File, problems *diag.List) (node, bool) {
	if !strings.HasPrefix(strings.TrimSpace(file.Text), "{") {
		return yaml.Read(file, problems)
	}
	decoder := jsontext.NewDecoder(strings.NewReader(file.Text))
	root, err := readJSONNode(file, decoder)
	offset := int(decoder.InputOffset())
	if err == nil && strings.TrimSpace(file.Text[offset:]) != "" {
		err = errors.New("text follows the object")
	}
	if err == nil {
		return root, true
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	} else if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	offset = min(offset, len(file.Text))
	problems.Add(diag.Errorf(diag.Span{File: file, Start: offset, End: min(offset+1, len(file.Text))}, "this is not valid JSON: %v", err))
	return root, false
}

var nodeKinds = map[jsontext.Kind]logstash.Kind{
	'"': logstash.String, '0': logstash.Number, 't': logstash.Bool, 'f': logstash.Bool, 'n': logstash.Null, '[': logstash.Array, '{': logstash.Hash,
}

func readJSONNode(file *diag.File, decoder *jsontext.Decoder) (node, error) {
	start := len(file.Text) - len(strings.TrimLeft(file.Text[decoder.InputOffset():], " \t\r\n,:"))
	token, err := decoder.ReadToken()
	if err != nil {
		return node{}, err
	}
	n := node{Kind: nodeKinds[token.Kind()], Span: diag.Span{File: file, Start: start, End: int(decoder.InputOffset())}}
	if n.Scalar() {
		n.Text = token.String()
		return n, nil
	}
	for kind := decoder.PeekKind(); kind != ']' && kind != '}'; kind = decoder.PeekKind() {
		item, err := readJSONNode(file, decoder)
		if err != nil {
			return n, err
		}
		if n.Kind == logstash.Array {
			n.Items = append(n.Items, item)
			continue
		}
		entry := logstash.Entry{Name: item.Text, Span: item.Span}
		if entry.Value, err = readJSONNode(file, decoder); err != nil {
			return n, err
		}
		n.Entries = append(n.Entries, entry)
	}
	_, err = decoder.ReadToken()
	return n, err
}

// convertNode returns n as a value of a JSON source.
func convertNode(n node) event.Value {
	switch n.Kind {
	case logstash.Null:
		return event.Null()
	case logstash.Bool:
		return event.Bool(yaml.Typed(n).Text == "true")
	case logstash.Number:
		return event.Number(strings.ReplaceAll(n.Text, "_", ""))
	case logstash.Array:
		items := make([]event.Value, len(n.Items))
		for i, item := range n.Items {
			items[i] = convertNode(item)
		}
		return event.Array(items)
	case logstash.Hash:
		object := new(event.Object)
		for _, entry := range n.Entries {
			object.Append(event.KeyOf(entry.Name), convertNode(entry.Value))
		}
		return event.Hash(object)
	}
	return event.String(n.Text)
}
