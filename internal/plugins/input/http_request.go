package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/base/quota"
	"datastash/internal/storage"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// httpGrace is how long a body that is under way may still take when the run stops.
const httpGrace = 2 * time.Second

const (
	// httpMemoryTimeout is how long a request waits for listener.max_memory before it gets 429.
	httpMemoryTimeout = 30 * time.Second
	// A body is read in chunks that double from httpMinChunk to httpMaxChunk bytes.
	httpMinChunk, httpMaxChunk = 4 << 10, 1 << 20
)

// sendBody sends a whole message. With a codec that reads lines it is a stream
// of its own, so a large one is spread over the workers and a table has its header.
func sendBody(sink plugin.Sink, source *plugin.Source, codec *plugin.Codec, body []byte, done func(plugin.Outcome)) error {
	if !codec.Lines {
		block := plugin.Block{Source: source, Codec: codec, Data: body, Done: done}
		if codec.Charset == "" {
			block.Data = charset.TrimBOM(body)
		}
		if len(block.Data) == 0 {
			block.Ends = []int32{0}
		}
		return sink.Send(block)
	}
	return sendLines(sink, source, codec, bytes.NewReader(body), done)
}

// sendChunks is sendBody for a body in chunks. It clears chunks, so that their memory can be freed.
func sendChunks(sink plugin.Sink, source *plugin.Source, codec *plugin.Codec, chunks net.Buffers, done func(plugin.Outcome)) error {
	if codec.Lines {
		return sendLines(sink, source, codec, &chunks, done)
	}
	body := chunks[0]
	if len(chunks) > 1 {
		body = slices.Concat(chunks...)
	}
	clear(chunks)
	return sendBody(sink, source, codec, body, done)
}

func sendLines(sink plugin.Sink, source *plugin.Source, codec *plugin.Codec, body io.Reader, done func(plugin.Outcome)) error {
	stream, err := sink.Stream(plugin.StreamConfig{Source: source, Codec: codec})
	if err == nil {
		_, err = stream.ReadFrom(body)
	}
	if err != nil {
		return err
	}
	return stream.Close(done)
}

// httpBody reads a request's body within the input's bounds of time and memory.
type httpBody struct {
	input   *httpInput
	ctx     context.Context
	control *http.ResponseController
	raw     io.Reader
	lease   *quota.Lease

	mu    sync.Mutex
	fixed bool // the deadline is not to be moved again
}

func (b *httpBody) setDeadline(t time.Time, final bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.fixed {
		_ = b.control.SetReadDeadline(t) // on a broken connection, the read fails
		b.fixed = final
	}
}

func (b *httpBody) Read(p []byte) (int, error) {
	if b.input.Idle > 0 {
		b.setDeadline(time.Now().Add(b.input.Idle), false)
	}
	return b.raw.Read(p)
}

// release also bounds the time in which the server passes over an unread body.
func (b *httpBody) release() {
	b.lease.Release()
	b.setDeadline(time.Now().Add(httpGrace), true)
}

// readChunks returns the decompressed body, as at least one chunk, and its size.
func (b *httpBody) readChunks(r *http.Request, limit int64) (chunks net.Buffers, size int64, err error) {
	tooLarge := func() error {
		return &httpRefusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d bytes, which is the limit; send fewer rows at a time", limit)}
	}
	if r.ContentLength > limit {
		return nil, 0, tooLarge()
	}
	defer context.AfterFunc(b.ctx, func() { b.setDeadline(time.Now().Add(httpGrace), true) })()
	maxSize := min(limit, 1<<60) + 1
	reader := io.LimitReader(b.lease, maxSize)
	switch coding := strings.ToLower(r.Header.Get("Content-Encoding")); coding {
	case "", "identity":
		if r.ContentLength >= 0 {
			maxSize = r.ContentLength + 1
		}
	case "gzip", "x-gzip":
		reader, err = storage.Gzip.NewReader(reader)
	case "deflate":
		reader, err = storage.Zlib.NewReader(reader)
	default:
		return nil, 0, &httpRefusal{http.StatusUnsupportedMediaType, fmt.Sprintf("the Content-Encoding %.20q is unknown; use gzip, deflate or none", coding)}
	}
	for err == nil && size < maxSize {
		var chunk []byte
		chunk, err = b.readChunk(reader, size, maxSize)
		chunks = append(chunks, chunk)
		size += int64(len(chunk))
	}
	switch {
	case size > limit:
		return nil, 0, tooLarge()
	case err == io.EOF:
		b.setDeadline(time.Time{}, true)
		return chunks, size, nil
	case b.ctx.Err() != nil:
		return nil, 0, errHTTPStopping
	case err == errHTTPBusy:
		return nil, 0, err
	case errors.Is(err, quota.ErrStalled):
		return nil, 0, &httpRefusal{http.StatusRequestTimeout, err.Error()}
	}
	return nil, 0, fmt.Errorf("the body cannot be read: %w", err)
}

// readChunk reads the chunk at offset of a body of at most maxSize bytes, after charging it to the lease.
func (b *httpBody) readChunk(reader io.Reader, offset, maxSize int64) (chunk []byte, err error) {
	chunkSize := min(max(offset, httpMinChunk), httpMaxChunk, maxSize-offset)
	if offset+chunkSize > quota.UnchargedBytes {
		ctx, cancel := context.WithTimeout(b.ctx, httpMemoryTimeout)
		defer cancel()
		if b.lease.Grow(ctx, offset+chunkSize, maxSize) != nil {
			return nil, errHTTPBusy
		}
	}
	chunk = make([]byte, chunkSize)
	byteCount, err := storage.Fill(reader, chunk)
	return chunk[:byteCount], err
}

// httpFields describes requests to their events.
type httpFields struct {
	host, headers *event.Path
	// ecs holds the paths of the fields that only ECS has.
	ecs map[string]*event.Path
}

func newHTTPFields(env *plugin.Env, o httpOptions) httpFields {
	f := httpFields{
		host:    cmp.Or(o.HostField, env.Field("host", "[host][ip]")),
		headers: cmp.Or(o.HeadersField, env.Field("headers", "[@metadata][input][http][request][headers]")),
	}
	if env.ECS {
		f.ecs = map[string]*event.Path{}
		for name := range strings.FieldsSeq("http.method http.version http.request.mime_type http.request.body.bytes url.domain url.port url.path user_agent.original") {
			f.ecs[name] = event.PathOf(strings.Split(name, ".")...)
		}
	}
	return f
}

func (f httpFields) of(r *http.Request, mediaType string, size int) []plugin.SourceField {
	path, headers := httpPath(r.URL), new(event.Object)
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		key := strings.ReplaceAll(strings.ToLower(name), "-", "_")
		if key == "accept" || key == "user_agent" {
			key = "http_" + key
		}
		if !httpSecret(key) {
			headers.Put(event.KeyOf(key), httpText(strings.Join(r.Header[name], ", ")))
		}
	}
	for _, pair := range [...][2]string{{"request_method", r.Method}, {"request_path", path}, {"http_version", r.Proto}, {"http_host", r.Host}} {
		headers.Put(event.KeyOf(pair[0]), httpText(pair[1]))
	}
	ip, _, _ := net.SplitHostPort(r.RemoteAddr)
	fields := []plugin.SourceField{textField(f.host, ip), {Path: f.headers, Value: event.Hash(headers)}}
	if f.ecs == nil {
		return fields
	}
	host := url.URL{Host: r.Host}
	for _, pair := range [...][2]string{
		{"http.method", r.Method}, {"http.version", r.Proto}, {"http.request.mime_type", mediaType}, {"http.request.body.bytes", strconv.Itoa(size)},
		{"url.domain", host.Hostname()}, {"url.path", path}, {"user_agent.original", r.UserAgent()},
	} {
		if pair[1] != "" {
			fields = append(fields, plugin.SourceField{Path: f.ecs[pair[0]], Value: httpText(pair[1])})
		}
	}
	if port, ok := event.ParseInt(host.Port()); ok {
		fields = append(fields, plugin.SourceField{Path: f.ecs["url.port"], Value: port})
	}
	return fields
}

// httpText makes a value of a header, whose bytes need not be text.
func httpText(s string) event.Value { return event.String(strings.ToValidUTF8(s, "\uFFFD")) }

// httpPath is the path and query, less the parameters that hold credentials.
func httpPath(u *url.URL) string {
	kept := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return httpSecret(strings.ToLower(name))
	})
	return strings.TrimSuffix(u.EscapedPath()+"?"+strings.Join(kept, "&"), "?")
}

// httpSecret reports whether a lower-case name is that of a credential.
func httpSecret(name string) bool {
	name = strings.ReplaceAll(name, "-", "_")
	if strings.HasSuffix(name, "idempotency_key") {
		return false
	}
	for word := range strings.SplitSeq(name, "_") {
		if word == "auth" || word == "key" || word == "jwt" || word == "pass" || word == "session" {
			return true
		}
	}
	return slices.ContainsFunc([]string{"authoriz", "authentic", "cookie", "token", "secret", "passw", "apikey", "credential", "sessionid"},
		func(part string) bool { return strings.Contains(name, part) })
}
