package event

// maxScannedFields is the number of fields, or of lookups, up to which a linear search is faster than a map.
const maxScannedFields = 128

// fieldIndex finds keys among fields, so that merging two wide objects takes linear time.
type fieldIndex struct {
	object  Object
	indexes map[Key]int // nil if a linear search is faster
}

func newFieldIndex(fields []Field, lookupCount int) fieldIndex {
	if min(len(fields), lookupCount) <= maxScannedFields {
		return fieldIndex{object: Object{fields}}
	}
	return fieldIndex{indexes: mapFieldIndexes(fields)}
}

func mapFieldIndexes(fields []Field) map[Key]int {
	indexes := make(map[Key]int, len(fields))
	for i, f := range fields {
		indexes[f.Key] = i
	}
	return indexes
}

// find returns the index of key, or -1.
func (x *fieldIndex) find(key Key) int {
	if x.indexes == nil {
		return x.object.index(key)
	}
	index, found := x.indexes[key]
	if !found {
		return -1
	}
	return index
}

// merge sets or adds each of fields, whose keys are distinct.
func (o *Object) merge(fields []Field) {
	older := newFieldIndex(o.Fields, len(fields))
	for _, f := range fields {
		index := older.find(f.Key)
		if index >= 0 {
			o.Fields[index] = f
		} else {
			o.Fields = append(o.Fields, f)
		}
	}
}
