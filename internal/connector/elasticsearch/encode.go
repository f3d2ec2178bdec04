package elasticsearch

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

const (
	// An action line starts {"action":{"_id":"...","_index":, so that the id can
	// be found again without parsing.
	idMember    = `"_id":`
	indexMember = `"_index":`
	// blankID is the placeholder for a stable id until Seal knows the row.
	blankID    = `"00000000000000000000000000000000"`
	maxIDBytes = 512
)

// encoder writes the one or two lines of an event.
type encoder struct {
	*Output
	e   *event.Event
	err error // the first thing that is wrong with e
	// text and document are scratch space.
	text     []byte
	document event.Object

	pipeline    *event.Path
	streamKey   event.Key
	streamParts [3]event.Field
}

// Encoder returns an encoder for one worker.
func (out *Output) Encoder() plugin.Encoder {
	return &encoder{
		Output: out, pipeline: event.PathOf("@metadata", "target_ingest_pipeline"), streamKey: event.KeyOf("data_stream"),
		streamParts: [3]event.Field{
			{Key: event.KeyOf("type"), Value: event.String(out.o.StreamType)},
			{Key: event.KeyOf("dataset"), Value: event.String(out.o.Dataset)},
			{Key: event.KeyOf("namespace"), Value: event.String(out.o.Namespace)},
		},
	}
}

func (en *encoder) Encode(c *plugin.Chunk, e *event.Event) error {
	en.e, en.err = e, nil
	action := "index"
	if en.o.Action != nil {
		action = en.o.Action.Text(e)
		if err := en.o.checkAction(action); err != nil {
			return err
		}
	} else if en.stream {
		action = "create"
	}
	index, document := "", &e.Object
	if en.stream {
		index, document = en.route()
	} else if index = en.index.String(); !en.index.Static() {
		index = e.Batch().Keep(append(e.Batch().Buffer(64), en.fill("index", en.index)...))
	}
	c.Data = en.appendAction(c.Data, action, index)
	switch action {
	case "delete":
	case "update":
		c.Data = append(en.appendUpdate(c.Data, document), '\n')
	default:
		c.Data = append(document.AppendJSON(c.Data), '\n')
	}
	return en.err
}

// Seal writes the stable ids: a hash of the source and the output, then the
// row's position. Indexes take ids with a common start faster than random ones.
func (en *encoder) Seal(c *plugin.Chunk) {
	if en.o.ID != nil || !en.o.StableIDs {
		return
	}
	var id [24]byte
	hex.Decode(id[:], c.AppendKey(nil, 0, 0)) // all but 12 bytes are overwritten
	for i, row := range c.Rows {
		binary.BigEndian.PutUint64(id[12:], uint64(row.Offset))
		binary.BigEndian.PutUint32(id[20:], uint32(row.Sibling))
		line := c.Bytes(i, i+1)
		base64.RawURLEncoding.Encode(line[bytes.IndexByte(line, blankID[1]):], id[:])
	}
}

// extractDocumentID returns the id in an encoded row that has one.
func extractDocumentID(row []byte) string {
	line := mem.String(row)
	return line[strings.Index(line, idMember):strings.Index(line, ","+indexMember)]
}

func (en *encoder) fail(format string, args ...any) {
	if en.err == nil {
		en.err = fmt.Errorf(format, args...)
	}
}

// fill returns an option's text, which is good until the next call.
func (en *encoder) fill(option string, t *event.Template) string {
	var missing string
	en.text, missing = t.AppendEscaped(en.text[:0], en.e, nil)
	en.require(option, missing)
	return mem.String(en.text)
}

func (en *encoder) require(option, missing string) {
	if missing != "" {
		en.fail("%s needs %s, which is missing or empty", option, missing)
	}
}

func (en *encoder) appendAction(dst []byte, action, index string) []byte {
	o := &en.o
	dst = append(append(append(dst, `{"`...), action...), `":{`...)
	if o.ID != nil {
		id := en.fill("document_id", o.ID)
		if id == "" || len(id) > maxIDBytes {
			en.fail("document_id has %d bytes, and must have 1 to %d", len(id), maxIDBytes)
		}
		dst = append(event.AppendJSONString(append(dst, idMember...), id), ',')
	} else if o.StableIDs {
		dst = append(dst, idMember+blankID+","...)
	}
	dst = event.AppendJSONString(append(dst, indexMember...), index)
	dst = en.appendMember(dst, "_type", en.docType)
	dst = en.appendMember(dst, "routing", o.Routing)
	dst = en.appendMember(dst, "pipeline", o.Pipeline)
	if name, _ := en.e.Get(en.pipeline).Str(); name != "" && o.Pipeline == nil {
		dst = event.AppendJSONString(append(dst, `,"pipeline":`...), name)
	}
	if o.Version != nil {
		version, err := strconv.ParseInt(en.fill("version", o.Version), 10, 64)
		if err != nil {
			en.fail("version must be a whole number: %v", errors.Unwrap(err))
		}
		dst = strconv.AppendInt(append(dst, `,"version":`...), version, 10)
	}
	dst = en.appendMember(dst, "version_type", o.VersionType)
	if action == "update" {
		dst = strconv.AppendInt(append(dst, `,"retry_on_conflict":`...), int64(o.RetryOnConflict), 10)
	}
	return append(dst, "}}\n"...)
}

// appendMember leaves out what is unset or empty.
func (en *encoder) appendMember(dst []byte, name string, t *event.Template) []byte {
	if t == nil {
		return dst
	}
	value := en.fill(name, t)
	if value == "" {
		return dst
	}
	return event.AppendJSONString(append(append(append(dst, `,"`...), name...), `":`...), value)
}

func (en *encoder) appendUpdate(dst []byte, document *event.Object) []byte {
	o := &en.o
	if o.Script == nil {
		dst = document.AppendJSON(append(dst, `{"doc":`...))
	} else {
		dst = en.appendScript(append(dst, `{"script":`...), document)
	}
	switch {
	case o.Script != nil && o.ScriptedUpsert && o.Upsert == nil:
		dst = append(dst, `,"upsert":{}`...)
	case o.Script != nil && o.DocAsUpsert:
		dst = document.AppendJSON(append(dst, `,"upsert":`...))
	case o.DocAsUpsert:
		dst = append(dst, `,"doc_as_upsert":true`...)
	case o.Upsert != nil:
		var missing string
		en.text, missing = httpclient.AppendJSON(en.text[:0], o.Upsert, en.e)
		en.require("upsert", missing)
		upsert, err := en.e.Batch().ParseJSON(mem.String(en.text))
		if err != nil {
			en.fail("upsert is not JSON: %v", err)
		}
		dst = upsert.AppendJSON(append(dst, `,"upsert":`...))
	}
	if o.Script != nil && o.ScriptedUpsert {
		dst = append(dst, `,"scripted_upsert":true`...)
	}
	return append(dst, '}')
}

func (en *encoder) appendScript(dst []byte, document *event.Object) []byte {
	o := &en.o
	var missing string
	en.text, missing = o.Script.AppendEscaped(en.text[:0], en.e, func(dst []byte, value string) []byte {
		if strings.ContainsFunc(value, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" _.-:@", r)
		}) {
			en.fail("a field's text would become code in the script; read it from params.%s instead", o.ScriptVar)
		}
		return append(dst, value...)
	})
	en.require("script", missing)
	if o.ScriptType == "indexed" {
		dst = event.AppendJSONString(append(dst, `{"id":`...), mem.String(en.text))
	} else {
		dst = event.AppendJSONString(append(dst, `{"source":`...), mem.String(en.text))
		if o.ScriptLang != "" {
			dst = event.AppendJSONString(append(dst, `,"lang":`...), o.ScriptLang)
		}
	}
	dst = append(event.AppendJSONString(append(dst, `,"params":{`...), o.ScriptVar), ':')
	return append(document.AppendJSON(dst), "}}"...)
}

// route returns the event's data stream, and the document for it.
func (en *encoder) route() (name string, document *event.Object) {
	b := en.e.Batch()
	fields := b.NewObject(len(en.streamParts))
	if own := en.e.Lookup(en.streamKey); own != nil && own.Object() != nil {
		fields.Fields = append(fields.Fields, own.Object().Fields...)
	}
	text := b.Buffer(64)
	for _, part := range en.streamParts {
		if own := fields.Lookup(part.Key); own != nil && !own.IsNull() && en.o.AutoRouting {
			part.Value = *own
		}
		fields.Put(part.Key, part.Value)
		text = append(part.Value.AppendText(text), '-')
	}
	name = b.Keep(text[:len(text)-1])
	if !en.o.SyncFields {
		return name, &en.e.Object
	}
	en.document.Fields = append(en.document.Fields[:0], en.e.Fields...)
	en.document.Put(en.streamKey, event.Hash(fields))
	return name, &en.document
}
