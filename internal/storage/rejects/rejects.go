// Package rejects encodes and parses the rejects file: one JSON object per
// rejected row, with its raw text and what a replay needs to decode it again.
package rejects

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/plugin"
)

const formatVersion = 1

// Record is a rejected row: one line of a rejects file.
type Record struct {
	Version int `json:"version"`
	Source
	Row
	// Encoding is "base64" if the file has Raw so, because it is not valid UTF-8.
	Encoding string    `json:"encoding,omitempty"`
	Time     time.Time `json:"time"`
}

// Source is what the rows of one source share. All but File is for a
// replay; see plugin.Replay.
type Source struct {
	File    string                     `json:"file"`
	Codec   string                     `json:"codec,omitempty"`
	Wrapper json.RawMessage            `json:"wrapper,omitempty"`
	Table   bool                       `json:"table,omitempty"`
	Columns []string                   `json:"columns,omitempty"`
	Width   int                        `json:"width,omitempty"`
	Dialect string                     `json:"dialect,omitempty"`
	Type    string                     `json:"type,omitempty"`
	Tags    []string                   `json:"tags,omitempty"`
	Fields  map[string]json.RawMessage `json:"fields,omitempty"`
}

// Row holds the fields of a Record that differ between rows.
type Row struct {
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	// Raw is the record without its line end.
	Raw     string `json:"raw"`
	Output  string `json:"output,omitempty"`
	Sibling int    `json:"sibling,omitempty"`
}

// Encoder writes the lines for one source.
type Encoder struct {
	prefix, suffix []byte
	// redacted holds the last reasons, which mostly repeat.
	redacted map[string]string
}

// NewEncoder encodes what the lines share, once.
func NewEncoder(s Source) *Encoder {
	shared, err := json.Marshal(s)
	if err != nil {
		panic(err) // Fields are made by event.Value.AppendJSON
	}
	file, _ := json.Marshal(s.File) // text always encodes
	n := len(`{"file":`) + len(file)
	return &Encoder{prefix: shared[:n], redacted: map[string]string{}, suffix: fmt.Appendf(nil, `,"version":%d%s`+"\n", formatVersion, shared[n:])}
}

// Append writes a line, with secrets in the reason hidden.
func (e *Encoder) Append(dst []byte, row Row) []byte {
	reason, known := e.redacted[row.Reason]
	if !known {
		if len(e.redacted) >= 1024 || len(row.Reason) > 1024 {
			clear(e.redacted)
		}
		reason = strings.ToValidUTF8(diag.Redact(row.Reason), "\uFFFD")
		e.redacted[row.Reason] = reason
	}
	dst = strconv.AppendInt(append(append(dst, e.prefix...), `,"line":`...), row.Line, 10)
	dst = event.AppendJSONString(append(dst, `,"reason":`...), reason)
	if mem.ValidUTF8(row.Raw) {
		dst = event.AppendJSONString(append(dst, `,"raw":`...), row.Raw)
	} else {
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"raw":"`...), []byte(row.Raw)), `","encoding":"base64"`...)
	}
	if row.Output != "" {
		dst = event.AppendJSONString(append(dst, `,"output":`...), row.Output)
		dst = strconv.AppendInt(append(dst, `,"sibling":`...), int64(row.Sibling), 10)
	}
	return append(event.Now().AppendJSON(append(dst, `,"time":`...)), e.suffix...)
}

// Parse reads a line that an Encoder wrote.
func Parse(line []byte) (r Record, err error) {
	switch {
	case json.Unmarshal(line, &r) != nil || r.Version == 0:
		return r, errors.New("this is not a line of a rejects file")
	case r.Version > formatVersion:
		return r, fmt.Errorf("the line has version %d, which needs a newer datastash", r.Version)
	case r.Encoding == "base64":
		raw, err := base64.StdEncoding.DecodeString(r.Raw)
		r.Raw, r.Encoding = string(raw), ""
		return r, err
	}
	return r, nil
}

// SelectFile returns the file at path or, if path is empty,
// stateDirectory/rejects/name.jsonl. Only its owner may read it.
func SelectFile(path, stateDirectory, name string) plugin.File {
	if path != "" {
		return plugin.File{Path: path, Mode: 0o600}
	}
	return plugin.File{Path: filepath.Join(stateDirectory, "rejects", name+".jsonl"), Mode: 0o600, DirMode: 0o700}
}
