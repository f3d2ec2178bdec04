package charset

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

// Lookup finds an encoding by its IANA name, or by its name in Ruby, Python or
// Node. For "", UTF-8 and ASCII it returns encoding.Nop, because a decoder would
// replace invalid bytes silently: callers check the text themselves.
func Lookup(name string) (encoding.Encoding, error) {
	key := strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == ' ' }), "")
	switch key {
	case "", "utf8", "utf8sig", "utf8bom", "bom|utf8", "cp65001", "ascii", "usascii", "ascii8bit", "binary":
		return encoding.Nop, nil
	}
	for _, candidate := range append(listIANANames(key), name) {
		// A name that is registered but not implemented gives nil and no error.
		if enc, _ := ianaindex.IANA.Encoding(candidate); enc != nil {
			return enc, nil
		}
	}
	return nil, fmt.Errorf("unknown encoding %q; use a name such as utf-8, windows-1252, iso-8859-1, utf-16le or shift_jis", name)
}

// listIANANames returns the possible IANA names of key, a lowercase name without punctuation.
func listIANANames(key string) []string {
	switch key {
	case "sjis", "shiftjis", "cp932", "ms932", "windows31j":
		return []string{"Shift_JIS"}
	case "cp51932", "eucjpms":
		return []string{"EUC-JP"}
	case "cp949":
		return []string{"EUC-KR"}
	case "gb2312", "euccn":
		return []string{"GBK"}
	case "cp950":
		return []string{"Big5"}
	case "macroman":
		return []string{"macintosh"}
	case "latin9":
		return []string{"ISO-8859-15"}
	case "tis620":
		return []string{"windows-874"}
	case "cp858", "ibm858":
		return []string{"IBM00858"}
	case "ucs2", "ucs2le":
		return []string{"UTF-16LE"}
	case "ucs2be":
		return []string{"UTF-16BE"}
	}
	names := []string{key}
	for _, family := range [][2]string{
		{"cp", "windows-"}, {"win", "windows-"}, {"windows", "windows-"}, {"iso8859", "iso-8859-"},
		{"iso2022", "iso-2022-"}, {"utf", "utf-"}, {"euc", "euc-"}, {"koi8", "koi8-"},
	} {
		if rest, ok := strings.CutPrefix(key, family[0]); ok {
			names = append(names, family[1]+rest)
		}
	}
	return names
}
