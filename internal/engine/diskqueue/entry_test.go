package diskqueue

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"datastash/event"
	"datastash/plugin"
)

func testCodecs() *codecs {
	return &codecs{built: map[[2]string]*plugin.Codec{}, build: func(config string) (*plugin.Codec, error) { return &plugin.Codec{Config: config}, nil }}
}

func testBlock(records ...string) plugin.Block {
	b := plugin.Block{
		Source: &plugin.Source{Name: "tcp", Fields: []plugin.SourceField{{Path: event.PathOf("a", "b [c]"), Value: event.Int(7)}}},
		Codec:  &plugin.Codec{Config: "line"}, Delimiter: "\n", Line: 3,
	}
	for _, record := range records {
		b.Data = append(b.Data, record...)
		b.Ends = append(b.Ends, int32(len(b.Data)))
	}
	return b
}

func TestAChangedByteCostsOneBlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := encoder{codecs: testCodecs()}
		var file []byte
		var blocks []plugin.Block
		var ends []int
		for _, records := range rapid.SliceOfN(rapid.SliceOfN(rapid.String(), 1, 4), 1, 6).Draw(t, "blocks") {
			blocks = append(blocks, testBlock(records...))
			file, _ = e.append(file, blocks[len(blocks)-1])
			ends = append(ends, len(file))
		}
		at := rapid.IntRange(0, len(file)-1).Draw(t, "at")
		file[at] ^= byte(rapid.IntRange(1, 255).Draw(t, "bits"))
		lost, _ := slices.BinarySearch(ends, at+1)

		var f frames
		f.reset(bytes.NewReader(file), 0, int64(len(file)))
		d, s := decoder{codecs: testCodecs()}, &segment{inherited: true}
		for _, want := range slices.Delete(blocks, lost, lost+1) {
			payload, _ := f.next()
			got, err := d.decode(payload, s)
			if err != nil || !bytes.Equal(got.Data, want.Data) || !slices.Equal(got.Ends, want.Ends) || got.Line != 3 || got.Delimiter != "\n" ||
				got.Codec.Config != "line" || got.Source.Fields[0].Path.Names()[1] != "b [c]" || got.Source.Fields[0].Value.Int() != 7 {
				t.Fatalf("got %+v, %v", got, err)
			}
		}
		if _, err := f.next(); err != io.EOF || f.skipped == 0 {
			t.Fatalf("at the end: %v, with %d bytes noted as damaged", err, f.skipped)
		}
	})
}

func FuzzDecode(f *testing.F) {
	frame, _ := (&encoder{codecs: testCodecs()}).append(nil, testBlock("a\n", "bc\n"))
	f.Add(frame[frameHead:])
	f.Fuzz(func(t *testing.T, payload []byte) {
		b, err := (&decoder{codecs: testCodecs()}).decode(payload, new(segment))
		if err == nil && (!slices.IsSorted(b.Ends) || len(b.Ends) > 0 && int(slices.Max(b.Ends)) > len(b.Data)) {
			t.Fatalf("ends %v in %d bytes", b.Ends, len(b.Data))
		}
	})
}
