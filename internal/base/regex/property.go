package regex

import (
	"strings"
	"sync"
	"unicode"
)

var (
	asciiChars = charSet{{0, 0x7f}}
	asciiDigit = charSet{{'0', '9'}}
	asciiHex   = charSet{{'0', '9'}, {'A', 'F'}, {'a', 'f'}}
	asciiSpace = charSet{{'\t', '\r'}, {' ', ' '}}
	asciiWord  = charSet{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}
	asciiPunct = charSet{{'!', '/'}, {':', '@'}, {'[', '`'}, {'{', '~'}}
	lineBreaks = charSet{{'\n', '\r'}, {0x85, 0x85}, {0x2028, 0x2029}}
)

// wordChars returns what \b and [[:word:]] take for a part of a word.
var wordChars = sync.OnceValue(func() charSet {
	return fromTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc)
})

// posixClass returns the members of [[:name:]].
func posixClass(name string) (charSet, bool) {
	switch name {
	case "alpha":
		return fromTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic), true
	case "alnum":
		return fromTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.Nd), true
	case "ascii":
		return asciiChars, true
	case "blank":
		return fromTables(unicode.Zs).union(oneChar('\t')), true
	case "cntrl":
		return fromTables(unicode.Cc), true
	case "digit":
		return fromTables(unicode.Nd), true
	case "graph":
		return fromTables(unicode.White_Space, unicode.Cc, unicode.Cs, unicode.Cn).negate(), true
	case "lower":
		return fromTables(unicode.Ll, unicode.Other_Lowercase), true
	case "print":
		return fromTables(unicode.Cc, unicode.Cs, unicode.Cn).negate(), true
	case "punct":
		return fromTables(unicode.P).union(asciiPunct), true
	case "space":
		return fromTables(unicode.White_Space), true
	case "upper":
		return fromTables(unicode.Lu, unicode.Other_Uppercase), true
	case "word":
		return wordChars(), true
	case "xdigit":
		return asciiHex, true
	}
	return nil, false
}

// property returns the members of \p{name}.
func property(name string) (charSet, bool) {
	key := propertyKey(name)
	switch key {
	case "any":
		return anyChar, true
	case "assigned":
		return fromTables(unicode.Cn).negate(), true
	case "punct":
		return fromTables(unicode.P), true
	case "xposixpunct":
		return posixClass("punct")
	case "alphabetic", "lowercase", "uppercase":
		return posixClass(key[:5])
	}
	if set, ok := posixClass(key); ok {
		return set, true
	}
	for alias, category := range unicode.CategoryAliases {
		if propertyKey(alias) == key {
			return fromTables(unicode.Categories[category]), true
		}
	}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts, unicode.Properties} {
		for known, table := range tables {
			if propertyKey(known) == key {
				return fromTables(table), true
			}
		}
	}
	return nil, false
}

// propertyKey drops what does not matter in the name of a property.
func propertyKey(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
