package importer

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"datastash/internal/format/schema"
	"datastash/internal/storage"
)

const fallbackTableName = "imported"

// TableName is the name that the destination's table has, or would have.
func (j *Job) TableName() string {
	switch {
	case j.SheetTable != "" && j.Destination.Table != "":
		return j.Destination.Table + "_" + j.SheetTable
	case j.SheetTable != "":
		return j.SheetTable
	case j.Destination.Table != "":
		return j.Destination.Table
	case j.DefaultTable != "":
		return j.DefaultTable
	}
	return DefaultTableName(j.Parts[0].Location, fallbackTableName)
}

// DefaultTableName names a table after the file at location, or else fallback.
func DefaultTableName(location, fallback string) string {
	name := storage.TrimCompressionExt(location)
	if normal := schema.Normalize(strings.TrimSuffix(name, path.Ext(name))); normal != "" {
		return normal
	}
	return fallback
}

// nameDefaultTable returns the Job.DefaultTable of the sources that arguments expand to.
func nameDefaultTable(arguments []string, sources storage.Expansion) string {
	if len(sources.Locations) > 1 || len(sources.Locations) == 1 && sources.Locations[0] != arguments[0] {
		return nameTableOfMany(arguments[0], sources.Origin)
	}
	return ""
}

// datePattern matches a date in a normalized name, with the time after it: 2027_01_08, 20270108t0230, 08_01_2027 or 2027_01.
const datePattern = `(^|_|[a-z])(?:(?:19|20)\d\d_?[01]\d(?:_?[0-3]\d(?:[t_]?\d\d(?:_?\d\d){1,2}z?)?)?|[0-3]?\d_[0-3]?\d_(?:19|20)\d\d)(?:_|$)`

// nameTableOfMany names the table of several files, of which first comes first, such that
// the name does not depend on their dates. argument is first itself, or the glob that matched it.
func nameTableOfMany(argument, first string) string {
	name := DefaultTableName(first, "")
	if pattern := path.Base(argument); argument != first && strings.ContainsAny(pattern, "*?[") {
		// Of sales_2027-01.csv, the glob sales_*.csv leaves the words that it spells out.
		word := regexp.MustCompile(`\pL+|\d+`)
		literals := word.FindAllString(DefaultTableName(regexp.MustCompile(`\[[^]]*]`).ReplaceAllString(pattern, "*"), ""), -1)
		kept := word.ReplaceAllStringFunc(name, func(text string) string {
			if slices.Contains(literals, text) {
				return text
			}
			return "_"
		})
		if kept = strings.Trim(kept, "_"); kept != "" {
			return schema.Normalize(kept)
		}
	}
	undated := strings.Trim(regexp.MustCompile(datePattern).ReplaceAllString(name, "${1}_"), "_")
	if undated == "" {
		return DefaultTableName(path.Dir(first), fallbackTableName)
	}
	return schema.Normalize(undated)
}
