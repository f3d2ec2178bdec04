package validate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// Contract is what a file must satisfy: the Columns of a saved reply, a Table Schema, or neither.
type Contract struct {
	Columns     []schema.Column
	TableSchema *tableschema.Schema
}

// ParseContract reads a Table Schema in JSON or YAML, or saved replies.
func ParseContract(file *diag.File) (c Contract, err error) {
	if !isSavedReply(file.Text) {
		c.TableSchema, err = tableschema.Parse(file)
	} else if c.Columns, err = readSavedReplies(strings.NewReader(file.Text)); err != nil {
		err = fmt.Errorf("cannot use the schema %s: %w", file.Name, err)
	}
	return c, err
}

func isSavedReply(text string) bool {
	var first struct{ Fields, Data json.RawMessage }
	if json.NewDecoder(strings.NewReader(text)).Decode(&first) != nil {
		return strings.Contains(text, `"rules"`) && strings.Contains(text, `"configuration"`)
	}
	return first.Fields == nil && first.Data != nil
}

// MarshalJSON gives the list of Columns, or the Table Schema.
func (c Contract) MarshalJSON() ([]byte, error) {
	if c.TableSchema != nil {
		return json.Marshal(c.TableSchema)
	}
	return json.Marshal(c.Columns)
}

// UnmarshalJSON takes a list of columns, what ParseContract takes, or that as a string.
func (c *Contract) UnmarshalJSON(data []byte) (err error) {
	if bytes.HasPrefix(data, []byte("[")) || string(data) == "null" {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		return decoder.Decode(&c.Columns)
	}
	file := &diag.File{Name: "schema"}
	if json.Unmarshal(data, &file.Text) != nil {
		file.Text = string(data)
	}
	*c, err = ParseContract(file)
	return err
}

// listNames returns the names of the contract's columns.
func (c *Contract) listNames() (names []string) {
	for _, column := range c.Columns {
		names = append(names, column.Name)
	}
	for i := 0; c.TableSchema != nil && i < len(c.TableSchema.Fields); i++ {
		names = append(names, c.TableSchema.Fields[i].Name)
	}
	return names
}
