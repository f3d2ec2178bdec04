// Package cef reads and escapes messages in ArcSight's Common Event Format:
// seven header fields that end in "|", and then key=value extensions.
//
// The parser is our own, since it must accept the keys and the unescaped equals
// signs that Logstash accepts, and return substrings of its input.
package cef

import (
	"errors"
	"iter"
	"strings"
)

// HeaderFieldCount is the number of fields in a complete header.
const HeaderFieldCount = 7

const whitespace = " \t\r\n"

var errNotCEF = errors.New(`the text does not start with "CEF:" and a header`)

var (
	headerEscaper   = strings.NewReplacer(`\`, `\\`, `|`, `\|`, "\r\n", " ", "\n", " ", "\r", " ")
	headerUnescaper = strings.NewReplacer(`\\`, `\`, `\|`, `|`)
	valueEscaper    = strings.NewReplacer(`\`, `\\`, `=`, `\=`, "\r\n", `\n`, "\n", `\n`, "\r", `\n`)
	valueUnescaper  = strings.NewReplacer(`\\`, `\`, `\=`, `=`, `\n`, "\n", `\r`, "\r")
)

// EscapeHeader returns text as a header field.
func EscapeHeader(text string) string { return headerEscaper.Replace(text) }

// EscapeValue returns text as an extension's value.
func EscapeValue(text string) string { return valueEscaper.Replace(text) }

func unescape(text string, unescaper *strings.Replacer) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return unescaper.Replace(text)
}

// Message is a parsed message.
type Message struct {
	// Syslog is the text before "CEF:".
	Syslog string
	// Header starts with the version. HeaderLength is less than its size if the message is truncated.
	Header        [HeaderFieldCount]string
	HeaderLength  int
	extensionText string
}

// Parse reads the header of text, which may be in double quotes.
func Parse(text string) (m Message, err error) {
	text = strings.TrimRight(text, "\r\n")
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		text = text[1 : len(text)-1]
	}
	syslog, text, hasPrefix := strings.Cut(text, "CEF:")
	if !hasPrefix || !strings.Contains(text, "|") {
		return m, errNotCEF
	}
	m.Syslog = strings.TrimSuffix(syslog, " ")
	for ; m.HeaderLength < HeaderFieldCount && text != ""; m.HeaderLength++ {
		end := 0
		for ; end < len(text) && text[end] != '|'; end++ {
			if text[end] == '\\' && end+1 < len(text) {
				end++
			}
		}
		m.Header[m.HeaderLength], text = unescape(text[:end], headerUnescaper), text[min(end+1, len(text)):]
	}
	m.extensionText = strings.Trim(text, whitespace)
	if start, _ := findKey(m.extensionText, 0); start > 0 {
		return m, errors.New("the header is followed by text that is no extension")
	}
	return m, nil
}

// Extensions yields each key with its unescaped value.
func (m Message) Extensions() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		text := m.extensionText
		for start, end := findKey(text, 0); start < len(text); {
			nextStart, nextEnd := findKey(text, end+1)
			if !yield(text[start:end], unescape(strings.TrimRight(text[end+1:nextStart], whitespace), valueUnescaper)) {
				return
			}
			start, end = nextStart, nextEnd
		}
	}
}

// findKey returns the first key from offset on that starts text or follows whitespace,
// and precedes "=". Without one, start and end are the length of text.
func findKey(text string, offset int) (start, end int) {
	start = -1
	if offset == 0 {
		start = 0
	}
	for end = offset; end < len(text); end++ {
		switch text[end] {
		case ' ', '\t', '\r', '\n':
			start = end + 1
		case '=':
			if start >= 0 && isKey(text[start:end]) {
				return start, end
			}
			start = -1
		}
	}
	return len(text), len(text)
}

// isKey accepts a word, with optional subkeys after dots and an optional [index].
func isKey(text string) bool {
	const digits, letters = "0123456789", "_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	text, index, hasIndex := strings.Cut(text, "[")
	if hasIndex && (len(index) < 2 || strings.TrimLeft(index, digits) != "]") {
		return false
	}
	word, subkeys, hasSubkeys := strings.Cut(text, ".")
	return word != "" && strings.Trim(word, digits+letters) == "" && (!hasSubkeys || subkeys != "" && !strings.ContainsAny(subkeys, `|\]`))
}
