package filetail

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"datastash/internal/format"
	"datastash/internal/storage"
	"datastash/internal/storage/charset"
)

// After a failed run, the read offset exceeds the checkpoint offset. Editing a row
// between the two changes the file's fingerprint. So a failed run also saves the
// fingerprint of the delivered prefix, and a new file with that prefix resumes after it.

// maxResumableSize bounds what a failed run reads again before it exits.
const maxResumableSize = 1 << 30

// Close is called after Run, once nothing more will be delivered.
func (f *Follower) Close() {
	var saved map[string][]byte
	for _, n := range f.files {
		if t := n.tracked; t != nil && t.source != nil {
			if saved == nil {
				saved = f.store.All()
			}
			var r savedState
			if json.Unmarshal(saved[contentKeyPrefix+t.id], &r) == nil && (r.Mark != t.Mark || t.failed) && r.Mark.Offset > 0 && r.Content.Size <= maxResumableSize {
				f.saveDeliveredPrefix(n, r)
			}
		}
	}
}

// saveDeliveredPrefix ignores errors: without r.Delivered, an edited file is read from offset 0.
func (f *Follower) saveDeliveredPrefix(n *watchedFile, r savedState) {
	if f.ensureOpen(n) != nil {
		return
	}
	defer f.close(n)
	if size, err := n.measureRawSize(f.Codec.Charset, r.Mark.Offset); err == nil {
		if start, err := n.fingerprintPrefix(size); err == nil && n.startsWith(&fingerprinter{fingerprint: r.Content}, true) {
			r.Delivered = start.fingerprint
			_ = f.store.Put(contentKeyPrefix+n.tracked.id, r.encode())
		}
	}
}

// measureRawSize returns how many bytes of n, which is open, decode to its first text bytes of UTF-8.
func (n *watchedFile) measureRawSize(charsetName string, text int64) (size int64, err error) {
	encoding, err := charset.Lookup(charsetName)
	if err != nil {
		return 0, err
	}
	decompressed, err := n.openDecompressed(io.Discard)
	if err != nil {
		return 0, err
	}
	defer decompressed.Close()
	raw, decoder, buffer := bufio.NewReaderSize(decompressed, initialFingerprintSize), charset.NewDecoder(encoding), make([]byte, initialFingerprintSize)
	if magic, _ := raw.Peek(storage.ArchiveMagicBytes); format.IsBinary(string(magic)) || storage.HasArchiveMagic(magic) {
		return 0, errors.New("the offset does not count the file's own text")
	}
	for text > 0 {
		ahead, _ := raw.Peek(initialFingerprintSize) // if it is short, none may be used
		written, consumed, _ := decoder.Transform(buffer[:min(text, initialFingerprintSize)], ahead, false)
		if consumed == 0 {
			return 0, io.ErrUnexpectedEOF
		}
		_, _ = raw.Discard(consumed) // they are in the buffer
		size, text = size+int64(consumed), text-int64(written)
	}
	return size, nil
}

// skipDeliveredPrefix starts fresh at a failed run's checkpoint, if n has the prefix that it delivered.
func (f *Follower) skipDeliveredPrefix(n *watchedFile, fresh *trackedContent) {
	for _, t := range f.contents.byName[n.name] {
		if !n.moved && t.file == nil && t.Gone.IsZero() && t.Delivered.Size > 0 && n.startsWith(&fingerprinter{fingerprint: t.Delivered}, true) {
			fresh.Mark = t.Mark
			f.Log.Info(fmt.Sprintf("%s has changed only after line %d, where the last run stopped, so it is read from there", n.name, t.Mark.Line))
		}
	}
}
