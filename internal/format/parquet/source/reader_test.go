package source

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
)

const fixtureDirectory = "../../../../test/formats/testdata/parquet"

func readContent(t *testing.T, r format.Reader, object *storage.Object, from int64) ([]byte, error) {
	content, err := format.OpenContent(t.Context(), r, object, from, -1)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// A resumed load starts at any offset, and skips the row groups before it.
func TestContentFromEachOffset(t *testing.T) {
	object, err := storage.OpenObject(t.Context(), filepath.Join(fixtureDirectory, "pyarrow.parquet"), "", storage.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer object.Close()
	r, err := open(t.Context(), object, new(format.Options))
	if err != nil {
		t.Fatal(err)
	}
	whole, err := readContent(t, r, object, 0)
	if groupCount := len(r.(*reader).GroupEnds); err != nil || groupCount != 2 {
		t.Fatalf("got %d row groups and %v", groupCount, err)
	}
	for from := range len(whole) + 1 {
		if rest, err := readContent(t, r, object, int64(from)); err != nil || !bytes.Equal(rest, whole[from:]) {
			t.Fatalf("from %d: got %q and %v", from, rest, err)
		}
	}
}

// A file is refused, or gives one line for each row.
func FuzzFile(f *testing.F) {
	paths, _ := filepath.Glob(filepath.Join(fixtureDirectory, "*.parquet"))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		object, _ := storage.NewStreamObject("a.parquet", "", bytes.NewReader(data))
		defer object.Close()
		r, err := open(t.Context(), object, new(format.Options))
		if err != nil || r.Describe().IsEmpty || r.(*reader).rowCount > 1e5 {
			return
		}
		content, err := readContent(t, r, object, r.Describe().Start.Offset)
		if lineCount := int64(bytes.Count(content, []byte("\n"))); err == nil && lineCount != r.(*reader).rowCount {
			t.Errorf("got %d lines, expected %d", lineCount, r.(*reader).rowCount)
		}
		format.DecodeSample(r, string(content), true)
	})
}

func FuzzCellsRoundTrip(f *testing.F) {
	f.Add("a\tb\\N\r\n", `\N`)
	text := column{Type: schema.Type{Kind: schema.Text}}
	decode := (&reader{Columns: []column{text, text}}).NewDecoder()
	f.Fuzz(func(t *testing.T, first, second string) {
		record := string(append(appendEscaped(append(appendEscaped(nil, []byte(first)), '\t'), []byte(second)), '\n'))
		e := new(event.Batch).NewEvent()
		if issue := decode(e, record); issue != invalidText && (issue != nil || e.Fields[0].Value.String() != first || e.Fields[1].Value.String() != second) {
			t.Errorf("%q gave %s and %v", record, e.AppendJSON(nil), issue)
		}
	})
}
