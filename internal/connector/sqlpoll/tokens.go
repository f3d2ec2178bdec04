package sqlpoll

import (
	"strings"

	"datastash/internal/format/schema"
)

func isWord(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// cutTokens cuts SQL into words, quoted texts, :names and signs. What is not
// closed runs to the end, for the database to complain of.
func cutTokens(dialect schema.Dialect, sql string) (tokens []token) {
	for depth, before := 0, ""; ; {
		start := skipSpace(dialect, sql)
		if start == len(sql) {
			return tokens
		}
		if start > 0 {
			before = ""
		}
		end := start + tokenLength(dialect, before, sql[start:])
		t := token{space: sql[:start], text: sql[start:end]}
		if t.text == ")" {
			depth--
		}
		if t.depth = depth; t.text == "(" {
			depth++
		}
		tokens, sql, before = append(tokens, t), sql[end:], t.text
	}
}

func skipSpace(dialect schema.Dialect, sql string) (i int) {
	for i < len(sql) {
		switch rest := sql[i:]; {
		case rest[0] <= ' ':
			i++
		case strings.HasPrefix(rest, "--") || rest[0] == '#' && dialect == schema.MySQL:
			i += through(rest, 1, "\n")
		case strings.HasPrefix(rest, "/*"):
			i += through(rest, 2, "*/")
		default:
			return i
		}
	}
	return i
}

// through returns the offset after the first end that starts at from or later.
func through(s string, from int, end string) int {
	if i := strings.Index(s[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(s)
}

func wordEnd(s string, i int) int {
	for i < len(s) && isWord(s[i]) {
		i++
	}
	return i
}

// tokenLength measures the token that starts s. before is one that touches it.
func tokenLength(dialect schema.Dialect, before, s string) int {
	switch c := s[0]; {
	case c == '\'' || c == '"' || c == '`':
		escapes := dialect == schema.MySQL && c != '`' || dialect == schema.Postgres && strings.EqualFold(before, "e")
		for i := 1; i < len(s); i++ {
			if s[i] == '\\' && escapes || s[i] == c && i+1 < len(s) && s[i+1] == c {
				i++
			} else if s[i] == c {
				return i + 1
			}
		}
		return len(s)
	case c == '$' && dialect == schema.Postgres:
		if end := wordEnd(s, 1); end < len(s) && s[end] == '$' {
			return through(s, end+1, s[:end+1])
		}
	case strings.HasPrefix(s, "::"):
		return 2
	case c == ':' && len(s) > 1 && s[1] > '9':
		return wordEnd(s, 1)
	case isWord(c):
		return wordEnd(s, 1)
	case strings.IndexByte("<>=!-@", c) >= 0:
		return max(1, len(s)-len(strings.TrimLeft(s[1:], "<>=")))
	}
	return 1
}
