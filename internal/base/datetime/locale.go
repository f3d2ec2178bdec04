package datetime

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// language holds the names that a pattern can read, ready for matching.
type language struct {
	months, weekdays, halfDays, eras names
}

// names lists spellings by their first byte, longest first.
type names [32][]name

type name struct {
	text   string
	number int // from 1
}

// languagesFor lists the languages to try for a locale, in order.
func languagesFor(locale string) ([]*language, error) {
	if locale == "" {
		english := []*language{findLanguage("en")}
		system := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_TIME"), os.Getenv("LANG"))
		if lang := findLanguage(system); lang != nil && languageCode(system) != "en" {
			return slices.Insert(english, 0, lang), nil
		}
		return english, nil
	}
	if lang := findLanguage(locale); lang != nil {
		return []*language{lang}, nil
	}
	codes := make([]string, len(spellings))
	for i, s := range spellings {
		codes[i] = s.code
	}
	return nil, fmt.Errorf("unknown locale %q; write one of %s, with or without a region as in fr-FR", locale, strings.Join(codes, ", "))
}

// languageCode takes "de" from de-AT or de_DE.UTF-8.
func languageCode(locale string) string {
	c := scanner{s: locale}
	code := strings.ToLower(c.word())
	if code == "nb" || code == "nn" {
		return "no"
	}
	return code
}

func findLanguage(locale string) *language {
	code := languageCode(locale)
	for _, s := range spellings {
		if s.code == code {
			lang := &language{}
			lang.months.add(s.months, code)
			lang.weekdays.add(s.weekdays, code)
			lang.halfDays.add("AM,PM", "en")
			lang.halfDays.add(s.halfDays, code)
			lang.eras.add("BC,AD", "en")
			lang.eras.add(s.eras, code)
			return lang
		}
	}
	return nil
}

// add takes in a list of spellings, each as written, in lower and upper case
// and capitalised, and with or without its final dot.
func (n *names) add(list, code string) {
	var casing unicode.SpecialCase
	if code == "tr" {
		casing = unicode.TurkishCase
	}
	for i, entry := range strings.Split(list, ",") {
		for text := range strings.SplitSeq(entry, "/") {
			_, size := utf8.DecodeRuneInString(text)
			for _, form := range [...]string{
				text, strings.ToUpper(text), strings.ToLowerSpecial(casing, text), strings.ToUpperSpecial(casing, text),
				strings.ToUpperSpecial(casing, text[:size]) + text[size:],
			} {
				n.insert(name{form, i + 1})
				n.insert(name{strings.TrimSuffix(form, "."), i + 1})
			}
		}
	}
}

func (n *names) insert(x name) {
	if x.text == "" {
		return
	}
	if list := &n[x.text[0]%32]; !slices.Contains(*list, x) {
		at, _ := slices.BinarySearchFunc(*list, x, func(a, b name) int { return len(b.text) - len(a.text) })
		*list = slices.Insert(*list, at, x)
	}
}

// name reads the longest of names that comes next, and returns its number. If
// the pattern has a dot next, an abbreviation leaves its own dot for that.
func (c *scanner) name(names *names, beforeDot bool) int {
	rest := c.s[c.i:]
	for _, n := range names[c.peek()%32] {
		last := len(n.text) - 1
		if last < len(rest) && rest[last] == n.text[last] && rest[:last] == n.text[:last] {
			c.i += len(n.text)
			if beforeDot && n.text[last] == '.' && c.peek() != '.' {
				c.i--
			}
			return n.number
		}
	}
	c.bad = true
	return 0
}
