package diskqueue

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"datastash/event"
	"datastash/plugin"
)

// A frame's payload is one block: the length of its origin, the origin as JSON,
// its line, the number of its record ends, each end less the one before, and
// its data. Numbers are uvarints.

// origin is what the blocks of one source and codec have in common.
type origin struct {
	Name    string         `json:"name"`
	Fields  []field        `json:"fields,omitempty"`
	Columns []string       `json:"columns,omitempty"`
	Replay  *plugin.Replay `json:"replay,omitempty"`
	// Codec is the codec as it was written, and Index its place in codecs.
	Codec     string `json:"codec"`
	Wrapper   string `json:"wrapper,omitempty"`
	Index     int    `json:"index"`
	Delimiter []byte `json:"delimiter,omitempty"`
}

type field struct {
	Path  []string        `json:"path"`
	Value json.RawMessage `json:"value"`
}

// codecs numbers the codecs of this run, and builds those of an earlier one.
type codecs struct {
	build func(config string) (*plugin.Codec, error)
	input Rewrapper
	built map[[2]string]*plugin.Codec

	mu  sync.Mutex
	all []*plugin.Codec
}

func (c *codecs) index(codec *plugin.Codec) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.all, codec) {
		c.all = append(c.all, codec)
	}
	return slices.Index(c.all, codec)
}

func (c *codecs) find(o *origin, inherited bool) (codec *plugin.Codec, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !inherited && uint(o.Index) < uint(len(c.all)) {
		return c.all[o.Index], nil
	}
	key := [2]string{o.Codec, o.Wrapper}
	if c.built[key] == nil {
		if codec, err = c.build(o.Codec); err == nil && o.Wrapper != "" && c.input != nil {
			codec, err = c.input.Rewrap(codec, []byte(o.Wrapper))
		}
		if err != nil {
			return nil, fmt.Errorf("the codec of its rows cannot be built: %w", err)
		}
		c.built[key] = codec
	}
	return c.built[key], nil
}

// encoder turns blocks into frames.
type encoder struct {
	codecs *codecs
	// origin is that of the block last.
	last   plugin.Block
	origin []byte
}

func (e *encoder) append(dst []byte, b plugin.Block) ([]byte, error) {
	if b.Source != e.last.Source || b.Codec != e.last.Codec || b.Delimiter != e.last.Delimiter {
		s := b.Source
		o := origin{Name: s.Name, Columns: s.Columns, Replay: s.Replay, Codec: b.Codec.Config, Wrapper: b.Codec.Wrapper, Index: e.codecs.index(b.Codec), Delimiter: []byte(b.Delimiter)}
		for _, f := range s.Fields {
			o.Fields = append(o.Fields, field{f.Path.Names(), f.Value.AppendJSON(nil)})
		}
		text, err := json.Marshal(o)
		if err != nil {
			return dst, err
		}
		e.last, e.origin = plugin.Block{Source: s, Codec: b.Codec, Delimiter: b.Delimiter}, text
	}
	start := len(dst)
	dst = append(dst, make([]byte, frameHead)...)
	dst = append(binary.AppendUvarint(dst, uint64(len(e.origin))), e.origin...)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(b.Line)), uint64(len(b.Ends)))
	var before int32
	for _, end := range b.Ends {
		dst, before = binary.AppendUvarint(dst, uint64(end-before)), end
	}
	dst = append(dst, b.Data...)
	seal(dst[start:])
	return dst, nil
}

var errMalformed = errors.New("a block is malformed")

// decoder turns payloads back into blocks.
type decoder struct {
	codecs *codecs
	// last has the source and codec for origin in segment.
	last    plugin.Block
	origin  []byte
	segment *segment
	ends    []int32
	batch   event.Batch
}

// decode returns a block that is good until the next call.
func (d *decoder) decode(payload []byte, s *segment) (b plugin.Block, err error) {
	sound := true
	number := func(most int) int {
		n, size := binary.Uvarint(payload)
		if payload = payload[max(size, 0):]; size <= 0 || n > uint64(most) {
			sound, n = false, 0
		}
		return int(n)
	}
	size := number(len(payload))
	if !sound || size > len(payload) {
		return b, errMalformed
	}
	if text := payload[:size]; s != d.segment || !bytes.Equal(text, d.origin) {
		if err := d.setOrigin(text, s); err != nil {
			return b, err
		}
	}
	b, payload = d.last, payload[size:]
	b.Line, d.ends = int64(number(int(^uint(0)>>1))), d.ends[:0]
	end := 0
	for range number(len(payload)) {
		end += number(len(payload))
		d.ends = append(d.ends, int32(end))
	}
	if !sound || end > len(payload) {
		return b, errMalformed
	}
	if b.Data = payload; len(d.ends) > 0 {
		b.Ends = d.ends
	}
	return b, nil
}

func (d *decoder) setOrigin(text []byte, s *segment) error {
	var o origin
	if json.Unmarshal(text, &o) != nil {
		return errMalformed
	}
	source := &plugin.Source{Name: o.Name, ID: s.id, Columns: o.Columns, Replay: o.Replay}
	d.batch.Reset()
	for _, f := range o.Fields {
		v, err := d.batch.ParseJSON(string(f.Value))
		if err != nil || len(f.Path) == 0 {
			return errMalformed
		}
		source.Fields = append(source.Fields, plugin.SourceField{Path: event.PathOf(f.Path...), Value: v.Detach()})
	}
	codec, err := d.codecs.find(&o, s.inherited)
	if err == nil {
		d.last, d.origin, d.segment = plugin.Block{Source: source, Codec: codec, Delimiter: string(o.Delimiter)}, bytes.Clone(text), s
	}
	return err
}
