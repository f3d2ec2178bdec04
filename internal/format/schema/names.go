package schema

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxName is the longest name that every database takes, in bytes.
const MaxName = 63

// Normalize turns a header into a name that needs no quotes: "Unit Price (€)"
// gives unit_price, and "2024 Größe" _2024_grosse. Letters of other scripts
// stay. The result is empty if the header has no letter or digit.
func Normalize(header string) string {
	var name strings.Builder
	gap, latin := false, false
	for _, r := range norm.NFD.String(strings.ToLower(header)) {
		switch mark := unicode.IsMark(r); {
		case mark && latin:
		case mark || unicode.IsLetter(r) || unicode.IsDigit(r):
			if name.Len() > 0 && gap || name.Len() == 0 && (unicode.IsDigit(r) || header[0] == '_') {
				name.WriteByte('_')
			}
			name.WriteString(plainLetter(r))
			gap, latin = false, unicode.Is(unicode.Latin, r)
		default:
			gap = true
		}
	}
	switch name := name.String(); name {
	case "xmin", "xmax", "cmin", "cmax", "ctid", "tableoid":
		return name + "_" // Postgres keeps these for itself, even in quotes.
	}
	return cut(norm.NFC.String(name.String()), MaxName)
}

// plainLetter spells the Latin letters that have no accent to take off.
func plainLetter(r rune) string {
	if i := strings.IndexRune("ßæœøđðłþı", r); i >= 0 {
		return [...]string{"ss", "ae", "oe", "o", "d", "d", "l", "th", "i"}[i/2]
	}
	return string(r)
}

// cut shortens s to at most n bytes, between characters.
func cut(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Names normalises headers and makes them Unique.
func Names(headers []string, reserved ...string) []string {
	names := make([]string, len(headers))
	for i, header := range headers {
		names[i] = Normalize(header)
	}
	return Unique(names, reserved...)
}

// Unique calls a blank third name column3, and a repeated name name_2. Names
// that differ only in letter case are repeats, as are the reserved ones. A
// name that is there once stays as it is.
func Unique(names []string, reserved ...string) []string {
	taken := make(map[string]bool, len(names))
	for _, name := range reserved {
		taken[strings.ToLower(name)] = true
	}
	claim := func(name string) bool {
		name = strings.ToLower(name)
		free := !taken[name]
		taken[name] = true
		return free
	}
	unique := make([]string, len(names))
	for i, name := range names {
		if strings.TrimSpace(name) != "" && claim(name) {
			unique[i] = name
		}
	}
	last := map[string]int{}
	for i, name := range names {
		if unique[i] != "" {
			continue
		}
		if strings.TrimSpace(name) == "" {
			name = "column" + strconv.Itoa(i+1)
		}
		for unique[i] = name; !claim(unique[i]); {
			last[name] = max(last[name], 1) + 1
			suffix := "_" + strconv.Itoa(last[name])
			unique[i] = cut(name, MaxName-len(suffix)) + suffix
		}
	}
	return unique
}
