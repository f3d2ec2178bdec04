package httpclient

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/base/mem"
)

// maxRepeatedResponseBytes is the size of the largest response to a batch that is recorded with each of its rows.
const maxRepeatedResponseBytes = 4 << 10

// ResponseLog is a JSON Lines file with the response to each row. It is appended to as soon as a
// response arrives, not with the position, so that a run that fails keeps the ids that it was given.
type ResponseLog struct {
	file *os.File
	mu   sync.Mutex
	err  error
}

type responseEntry struct {
	Source string `json:"source"`
	Line   int64  `json:"line"`
	Status int    `json:"status"`
	// Index is the row's in its request, if Response is that of a whole batch.
	Index    *int            `json:"index,omitempty"`
	Response json.RawMessage `json:"response,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// OpenResponseLog opens or creates the file at path, and ends a line that a crash has left incomplete.
func OpenResponseLog(path string) (*ResponseLog, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot open the responses file: %w", err)
	}
	log := &ResponseLog{file: file}
	if size, err := file.Seek(0, io.SeekEnd); err == nil && size > 0 {
		var last [1]byte
		if _, err := file.ReadAt(last[:], size-1); err == nil && last[0] != '\n' {
			_, log.err = file.WriteString("\n")
		}
	}
	return log, nil
}

// RecordResponse adds an entry for each of rows. results and itemErrors are nil, or have an element for each.
func (l *ResponseLog) RecordResponse(rows []Row, reply *Response, results []event.Value, itemErrors ItemErrors, redact func(string) string) {
	encode := func(v event.Value) json.RawMessage {
		text := redact(mem.String(v.AppendJSON(nil)))
		if !json.Valid(mem.Bytes(text)) { // a secret was a number
			return event.AppendJSONString(nil, text)
		}
		return json.RawMessage(text)
	}
	var whole json.RawMessage
	if results == nil {
		whole = encode(reply.getValue())
	}
	entries := make([]responseEntry, len(rows))
	for i, row := range rows {
		entry := newResponseEntry(row, reply.Status)
		if results != nil {
			entry.Response = encode(results[i])
		} else if i == 0 || len(whole) <= maxRepeatedResponseBytes {
			entry.Response = whole
		}
		if results == nil && len(rows) > 1 {
			entry.Index = new(i)
		}
		if itemErrors != nil && itemErrors[i] != nil {
			entry.Error = itemErrors[i].Message
		}
		entries[i] = entry
	}
	l.writeEntries(entries...)
}

// getValue returns the body as JSON if it is that, null if it is empty, and else as text.
func (r *Response) getValue() event.Value {
	if value, err := r.ParseJSON(); err == nil {
		return value
	}
	text, err := r.Text()
	if err != nil {
		text = r.Body
	}
	if len(text) == 0 {
		return event.Null()
	}
	return event.String(strings.ToValidUTF8(string(text), "\uFFFD"))
}

// RecordRejection is a Sender.OnReject.
func (l *ResponseLog) RecordRejection(row Row, failure *Error) {
	entry := newResponseEntry(row, failure.Status)
	entry.Error = failure.Message
	l.writeEntries(entry)
}

func newResponseEntry(row Row, status int) responseEntry {
	return responseEntry{Source: row.Chunk.Source.Name, Line: row.Chunk.FindLine(row.Index), Status: status}
}

func (l *ResponseLog) writeEntries(entries ...responseEntry) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	var errEncode error
	for i := range entries {
		errEncode = cmp.Or(errEncode, encoder.Encode(&entries[i]))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, errWrite := l.file.Write(lines.Bytes())
	l.err = cmp.Or(l.err, errEncode, errWrite)
}

// Err returns the first error of writing.
func (l *ResponseLog) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return fmt.Errorf("cannot write the responses file: %w", l.err)
	}
	return nil
}

// Sync must succeed before the position of the recorded rows is saved.
func (l *ResponseLog) Sync() error {
	if info, err := l.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(l.Err(), err)
	}
	return cmp.Or(l.Err(), l.file.Sync())
}

// Close closes the file.
func (l *ResponseLog) Close() error { return l.file.Close() }
