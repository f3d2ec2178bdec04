package source

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	metadata "github.com/parquet-go/parquet-go/format"

	"datastash/event"
	"datastash/internal/format/schema"
)

// node is a field of the file's schema.
type node struct {
	name string
	// columnName is set if the node is a column of the table.
	columnName string
	children   []*node
	// definitionLevel and repetitionLevel are those of a value that is present.
	definitionLevel, repetitionLevel byte
	isRepeated                       bool
	// isWrapper is set if the node's value is that of its only child, as for a list and its repeated group.
	isWrapper bool
	// isEntry is set for the repeated group of a map.
	isEntry bool
	// firstLeaf and endLeaf bound the indexes of the leaves at or below the node.
	firstLeaf, endLeaf int

	// A leaf has a valueType. isInJSON is set if it is a part of a nested value.
	valueType valueType
	isInJSON  bool
}

func (n *node) isLeaf() bool { return n.children == nil }

// isFlat reports whether the node has one scalar value in each row.
func (n *node) isFlat() bool { return n.isLeaf() && !n.isRepeated }

func (n *node) getType() schema.Type {
	if n.isFlat() {
		return n.valueType.Type
	}
	return schema.Type{Kind: schema.Text, Nested: true}
}

// listColumns returns the nodes below n that are the table's columns, whose names start with prefix.
func (n *node) listColumns(prefix string, flatten bool) (columns []*node) {
	for _, child := range n.children {
		if flatten && !child.isLeaf() && !child.isRepeated && !child.isWrapper {
			columns = append(columns, child.listColumns(prefix+child.name+"_", flatten)...)
			continue
		}
		child.columnName, child.isInJSON = prefix+child.name, !child.isFlat()
		columns = append(columns, child)
	}
	return columns
}

// treeBuilder builds the nodes from the schema's elements, which are in depth-first order.
type treeBuilder struct {
	elements []metadata.SchemaElement
	leaves   []*node
	depth    int
}

// maxDepth keeps the levels within a byte.
const maxDepth = min(250, event.MaxDepth/2)

// buildNode consumes the elements of one node. parent is nil for the root.
func (b *treeBuilder) buildNode(parent *node) (n *node, err error) {
	if len(b.elements) == 0 || b.depth > maxDepth {
		return nil, errors.New("the schema is incomplete or nested too deeply")
	}
	element := &b.elements[0]
	b.elements = b.elements[1:]
	n = &node{name: element.Name, firstLeaf: len(b.leaves), isInJSON: true}
	if parent != nil {
		n.definitionLevel, n.repetitionLevel = parent.definitionLevel, parent.repetitionLevel
		if element.RepetitionType.V != metadata.Required {
			n.definitionLevel++
		}
		if n.isRepeated = element.RepetitionType.V == metadata.Repeated; n.isRepeated {
			n.repetitionLevel++
		}
	}
	if parent != nil && element.NumChildren.V <= 0 {
		if n.valueType, err = selectValueType(element); err != nil {
			return nil, fmt.Errorf("column %q: %w", n.name, err)
		}
		b.leaves = append(b.leaves, n)
	}
	b.depth++
	for range element.NumChildren.V {
		child, err := b.buildNode(n)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	b.depth--
	n.endLeaf = len(b.leaves)
	n.markCollection(element)
	return n, nil
}

// markCollection applies a LIST or MAP annotation, with the format's rules for the lists of older writers.
func (n *node) markCollection(element *metadata.SchemaElement) {
	if len(n.children) != 1 || !n.children[0].isRepeated {
		return
	}
	repeated := n.children[0]
	switch getLogicalType(element).(type) {
	case *metadata.ListType:
		n.isWrapper = true
		isElement := repeated.name == "array" || repeated.name == n.name+"_tuple"
		repeated.isWrapper = repeated.isWrapper || len(repeated.children) == 1 && !isElement
	case *metadata.MapType:
		n.isWrapper = true
		repeated.isEntry = len(repeated.children) == 2
	}
}

// getLogicalType returns the element's annotation, or nil. It translates the converted type of an older writer.
func getLogicalType(element *metadata.SchemaElement) metadata.LogicalTypeValue {
	if element.LogicalType.Value != nil || !element.ConvertedType.Valid {
		return element.LogicalType.Value
	}
	millis, micros := metadata.TimeUnit{Value: new(metadata.MilliSeconds)}, metadata.TimeUnit{Value: new(metadata.MicroSeconds)}
	switch element.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum:
		return new(metadata.StringType)
	case deprecated.Json:
		return new(metadata.JsonType)
	case deprecated.List:
		return new(metadata.ListType)
	case deprecated.Map, deprecated.MapKeyValue:
		return new(metadata.MapType)
	case deprecated.Decimal:
		return &metadata.DecimalType{Scale: element.Scale.V, Precision: element.Precision.V}
	case deprecated.Date:
		return new(metadata.DateType)
	case deprecated.TimeMillis:
		return &metadata.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &metadata.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &metadata.TimestampType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimestampMicros:
		return &metadata.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return new(metadata.IntType)
	}
	return nil
}
