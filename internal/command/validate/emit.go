package validate

import (
	"strings"

	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
)

// DescribeTableSchema returns a Table Schema for the columns that Compare has returned
// for reports, which were made with Options.InfersNotations.
func DescribeTableSchema(reports []*Report, common []schema.Column) *tableschema.Descriptor {
	descriptor := new(tableschema.Descriptor)
	inferences, headers := map[string]*tableschema.Inference{}, map[string]string{}
	for _, c := range common {
		inferences[c.Name] = new(tableschema.Inference)
	}
	for _, r := range reports {
		for _, c := range r.Columns {
			inferences[c.Name].Merge(&c.inference)
			if headers[c.Name] == "" {
				headers[c.Name] = strings.TrimSpace(c.Header)
			}
		}
		if len(r.Columns) > 0 {
			difference := schema.Compare(common, r.Schema())
			descriptor.IsIncomplete = descriptor.IsIncomplete || difference.Missing != nil
			descriptor.IsReordered = descriptor.IsReordered || difference.Reordered
		}
	}
	isTaken := map[string]bool{"": true}
	for _, c := range common {
		name := headers[c.Name]
		if isTaken[name] {
			name = c.Name
		}
		isTaken[name] = true
		descriptor.Fields = append(descriptor.Fields, inferences[c.Name].DescribeField(name, c.Kind))
	}
	return descriptor
}
