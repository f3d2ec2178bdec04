package input

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"datastash/internal/transform/placeholder"
)

// sqlPlace is where in a statement a placeholder stands. Batchout pastes values
// in as text, so they may stand where a parameter could not; each is quoted to
// suit its place.
type sqlPlace uint8

const (
	alone sqlPlace = iota
	inWord
	inString
	inEscapeString
	inName
	inComment
)

// A word is taken whole, so that an E or $ within it starts no string.
var sqlToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:[Ee]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|"[^"]*"?|--[^\r\n]*|\$(?:[\pL_][\pL\d_]*)?\$|[\w\x00[:^ascii:]][\w\x00$[:^ascii:]]*|/\*|.)`)
})

// sqlPlaces takes the text around the placeholders.
func sqlPlaces(around []string) (places []sqlPlace, err error) {
	text := strings.Join(around, placeholder.Mark)
	if strings.Count(text, placeholder.Mark) != len(around)-1 {
		return nil, errors.New("the statement holds a NUL character")
	}
	for text != "" {
		token, place := sqlToken().FindString(text), inWord
		switch {
		case token == placeholder.Mark:
			place = alone
		case token[0] == '\'':
			place = inString
		case token[0] == '"':
			place = inName
		case strings.HasPrefix(token[1:], "'"):
			place = inEscapeString
		case token == "/*":
			token, place = blockComment(text), inComment
		case strings.HasPrefix(token, "--"):
			place = inComment
		case len(token) > 1 && token[0] == '$':
			inner, _, _ := strings.Cut(text[len(token):], token)
			if token = text[:min(len(text), 2*len(token)+len(inner))]; strings.Contains(inner, placeholder.Mark) {
				return nil, errors.New("a placeholder cannot stand between dollar quotes; use single quotes")
			}
		}
		if place == inEscapeString && strings.Contains(strings.ReplaceAll(token, `\\`, ""), `\`+placeholder.Mark) {
			return nil, errors.New("a placeholder cannot follow a backslash")
		}
		for range strings.Count(token, placeholder.Mark) {
			places = append(places, place)
		}
		text = text[len(token):]
	}
	return places, nil
}

// blockComment returns the comment that starts text. Such comments nest.
func blockComment(text string) string {
	for i, depth := 0, 0; i+1 < len(text); i++ {
		if pair := text[i : i+2]; pair == "/*" {
			depth, i = depth+1, i+1
		} else if pair == "*/" {
			if depth, i = depth-1, i+1; depth == 0 {
				return text[:i+1]
			}
		}
	}
	return text
}

var sqlNumbers = sync.OnceValue(func() *regexp.Regexp {
	const number = `-?\d+(\.\d+)?(e[-+]?\d+)?`
	return regexp.MustCompile(`^(` + number + `(, ?` + number + `)*|True|False)$`)
})

func (p sqlPlace) quote(text string) (string, error) {
	odd := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	switch {
	case strings.Contains(text, "\x00"):
		return "", errors.New("a parameter holds a NUL character, so the query was not run")
	case p == inComment:
		return " ", nil
	case p == inName:
		return strings.ReplaceAll(text, `"`, `""`), nil
	case p == inEscapeString:
		return strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text), nil
	case p == inString:
		return strings.ReplaceAll(text, "'", "''"), nil
	case p == inWord && (text == "" || strings.ContainsFunc(text, odd)):
		return "", errors.New("a parameter within a name must be letters, digits and _, so the query was not run")
	case p == inWord:
		return text, nil
	case sqlNumbers().MatchString(text):
		return " " + text + " ", nil // apart, or 1-{n} could start a comment
	}
	return " '" + strings.ReplaceAll(text, "'", "''") + "' ", nil
}
