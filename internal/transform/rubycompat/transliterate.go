package rubycompat

import "unicode/utf8"

// plainLetters holds the ASCII form of each character from À (U+00C0) to ž
// (U+017E). A star marks those that take two.
const plainLetters = "" +
	"AAAAAA*CEEEEIIIIDNOOOOOxOUUUUY**aaaaaa*ceeeeiiiidnooooo?ouuuuy*y" +
	"AaAaAaCcCcCcCcDdDdEeEeEeEeEeGgGgGgGgHhHhIiIiIiIiIi**JjKkkLlLlLlL" +
	"lLlNnNnNn***OoOoOo**RrRrRrSsSsSsSsTtTtTtUuUuUuUuUuUuWwYyYZzZzZz"

// AppendTransliterated appends s in ASCII: Latin letters lose their accents,
// and any other character becomes a question mark.
func AppendTransliterated(dst []byte, s string) []byte {
	for _, r := range s {
		switch {
		case r < utf8.RuneSelf:
			dst = append(dst, byte(r))
		case r < 'À' || r > 'ž':
			dst = append(dst, '?')
		case plainLetters[r-'À'] == '*':
			dst = append(dst, twoLetters[r]...)
		default:
			dst = append(dst, plainLetters[r-'À'])
		}
	}
	return dst
}

var twoLetters = map[rune]string{
	'Æ': "AE",
	'æ': "ae",
	'Œ': "OE",
	'œ': "oe",
	'Ĳ': "IJ",
	'ĳ': "ij",
	'Þ': "Th",
	'þ': "th",
	'ß': "ss",
	'ŉ': "'n",
	'Ŋ': "NG",
	'ŋ': "ng",
}
