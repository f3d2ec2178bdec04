package storage

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// selectTables returns the sorted paths of the table files among the entries of the
// directory or archive at location, and reports the others. It modifies entries.
func (o *ExpandOptions) selectTables(location, prefix string, entries []Entry) (paths []string, err error) {
	entries = slices.DeleteFunc(entries, func(entry Entry) bool { return isHidden(entry.Path) })
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	isTable := func(entry Entry) bool {
		extension := getExtension(entry.Path)
		return entry.SkipReason == "" && slices.Contains(o.Extensions, extension) && !slices.Contains(o.FallbackExtensions, extension) && !isMetadata(entry.Path)
	}
	hasTables := slices.ContainsFunc(entries, isTable)
	for _, entry := range entries {
		isFallback := slices.Contains(o.FallbackExtensions, getExtension(entry.Path)) && !isDocumentation(entry.Path) && !isMetadata(entry.Path)
		switch {
		case entry.SkipReason != "":
			o.reportSkip(prefix+entry.Path, entry.SkipReason)
		case isTable(entry), isFallback && !hasTables:
			paths = append(paths, entry.Path)
		case hasArchiveExtension(entry.Path):
			o.reportSkip(prefix+entry.Path, "an archive inside an archive is not opened; extract it first")
		default:
			o.reportSkip(prefix+entry.Path, "its name is not that of a table file; to load it, name it as a source")
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s contains no table file; it has %s", DisplayName(location), describeEntries(entries))
	}
	return paths, nil
}

func (o *ExpandOptions) reportSkip(location, reason string) {
	if o.OnSkip != nil {
		o.OnSkip(DisplayName(location), reason)
	}
}

// describeEntries lists the first few visible entries for a message.
func describeEntries(entries []Entry) string {
	const maxCount = 5
	var names []string
	for _, entry := range entries {
		if !isHidden(entry.Path) {
			names = append(names, fmt.Sprintf("%q", entry.Path))
		}
	}
	if len(names) == 0 {
		return "no files"
	} else if len(names) > maxCount {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxCount], ", "), len(names)-maxCount)
	}
	return strings.Join(names, ", ")
}

// isHidden reports whether an element of a slash-separated path is a dot file, macOS
// metadata or the lock file of an open Office document.
func isHidden(name string) bool {
	for element := range strings.SplitSeq(name, "/") {
		if strings.HasPrefix(element, ".") || strings.HasPrefix(element, "~$") || element == "__MACOSX" {
			return true
		}
	}
	return false
}

func isDocumentation(name string) bool {
	stem, _, _ := strings.Cut(strings.ToLower(path.Base(name)), ".")
	return slices.Contains([]string{"readme", "license", "licence", "copying", "changelog", "notice"}, stem)
}

// isMetadata reports whether name is that of a file that describes an export.
func isMetadata(name string) bool {
	return metadataPattern.MatchString(path.Base(name))
}

var metadataPattern = regexp.MustCompile(`(?i)(^|[-_.])(manifest|metadata|datapackage|schema)\.(json|xml)$`)
