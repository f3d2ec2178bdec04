// Package checkpoint records which rows of each source an import has delivered, so that a
// later run neither loses nor repeats one.
//
// A source is known by the digest of its content. Each load of it commits, with its
// rows, a manifest: the hashes of the runs of rows between the rejected ones. When the
// source is corrected or grows, the next load finds those runs again and skips them.
package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"

	"datastash/event"
	"datastash/internal/connector/sqlpoll"
	"datastash/plugin"
)

// version is that of a LoadRange as JSON.
const version = 1

// Range is the records of a source between two offsets.
type Range struct {
	// ID, if set, is the plugin.Source's. A shard has one, and on its way to a
	// database a Claim too.
	ID    string     `json:"id,omitempty"`
	Claim *LoadRange `json:"claim,omitempty"`
	// A negative To is the end of the content.
	From plugin.Mark `json:"from"`
	To   int64       `json:"to"`
}

// Split cuts the range in two at a mark between its records.
func (r Range) Split(at plugin.Mark) (before, after Range) {
	if r.Claim == nil {
		return Range{ID: r.ID, From: r.From, To: at.Offset}, Range{ID: plugin.NewID(), From: at, To: r.To}
	}
	first, second := *r.Claim, *r.Claim
	first.Range.To, second.Range.From = at, at
	return first.resumeAt(r.From), second.resumeAt(at)
}

// Source is a file, a download or a stream to be loaded.
type Source struct {
	Range
	// Name is for display. Location is absolute and without secrets, or empty for a stream.
	Name, Location    string
	Version, Encoding string
	// Database is set for the result of a query, whose Location starts with it and a space.
	Database string
	// Sheet and RowSelection say which part of the file is loaded.
	Sheet, RowSelection string
	// Transforms identifies what is done to the rows, and is empty if nothing is.
	Transforms string
	// Columns are the keys of each row, or nil if each has its own.
	Columns []string
	// DropsDuplicates is set if whether a row is dropped depends on those before it.
	DropsDuplicates bool
	// FeedID is set if the source is a part of an incremental one, which it takes up to Watermark.
	FeedID    string
	Watermark *sqlpoll.Watermark
	// IsTruncated is set if the content is only the start of the source.
	IsTruncated bool
	// Digest is the Hash of the content, whose length is Size. It is computed if it is empty.
	Digest string
	Size   int64
	// OpenContent reads from the offset from up to the offset to, or to the end if to is negative.
	OpenContent func(ctx context.Context, from, to int64) (io.ReadCloser, error)
	// ReadRows calls visit with each row and each rejected record, in order, until it returns false.
	ReadRows func(ctx context.Context, visit func(Row) bool) error
}

// Row is the record between the offsets From and To, which starts on Line.
type Row struct {
	From, To, Line int64
	Fingerprint    uint64
	// Event is nil if the record is rejected.
	Event *event.Event
	// ListKeys runs the transforms on the row, and returns the key of each row that comes out.
	// isKnown is false if they have side effects.
	ListKeys func() (keys []string, isKnown bool)
}

// Pending is a range that is left to load.
type Pending struct {
	Range
	Source *Source
}

// Hash computes a Source.Digest.
type Hash struct{ hash.Hash }

// NewHash returns the Hash of no content.
func NewHash() Hash { return Hash{sha256.New()} }

// Digest returns the digest of what has been written.
func (h Hash) Digest() string { return hex.EncodeToString(h.Sum(nil)[:16]) }

// computeDigest hashes the content up to the offset to.
func (s *Source) computeDigest(ctx context.Context, to int64) (digest string, size int64, err error) {
	hash := NewHash()
	content, err := s.OpenContent(ctx, 0, to)
	if err == nil {
		defer content.Close()
		size, err = io.Copy(hash, content)
	}
	if err != nil {
		return "", 0, fmt.Errorf("%s: %w", s.Name, err)
	}
	return hash.Digest(), size, nil
}

// ensureDigests computes each missing Source.Digest.
func ensureDigests(ctx context.Context, sources []*Source) (err error) {
	for _, s := range sources {
		if s.Digest == "" && err == nil {
			s.Digest, s.Size, err = s.computeDigest(ctx, -1)
		}
	}
	return err
}

// qualify returns the identity of the source's RowSelection of the content with digest.
func (s *Source) qualify(digest string) string {
	if s.RowSelection == "" {
		return digest
	}
	return digest + ":" + s.RowSelection
}

// getIdentity names what is to be loaded.
func (s *Source) getIdentity() string { return s.qualify(s.Digest) }

// getQualifiedLocation names the part of the location that is loaded. It is empty for a stream.
func (s *Source) getQualifiedLocation() string {
	if s.Location == "" || s.Sheet+s.RowSelection == "" {
		return s.Location
	}
	return fmt.Sprintf("%s %q %s", s.Location, s.Sheet, s.RowSelection)
}
