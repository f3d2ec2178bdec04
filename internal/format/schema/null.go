package schema

import "slices"

// IsNullMarker reports whether text is a usual spelling of null. It is null only in a column that is not text.
func IsNullMarker(text string) bool {
	switch trim(text) {
	case "NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", `\N`, "-", "–", "—", "0000-00-00", "0000-00-00 00:00:00":
		return true
	}
	return false
}

// SetNulls names the texts that are null in every column.
func (f *Format) SetNulls(nulls []string) {
	f.nulls = nulls
	f.hasOptions = f.hasOptions || len(nulls) > 0
	for _, column := range f.columns {
		column.format.SetNulls(nulls)
	}
}

// IsNull reports whether text, with or without its padding, was given to SetNulls.
func (f *Format) IsNull(text string) bool {
	return len(f.nulls) > 0 && (slices.Contains(f.nulls, text) || slices.Contains(f.nulls, trim(text)))
}
