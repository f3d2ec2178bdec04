package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"datastash/event"
	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
)

const (
	manifestVersion = 1
	// sampleSize is the number of fingerprints in a sample.
	sampleSize = 64
	// A manifest with over maxInlineRuns moves them to pages of at most maxPageRuns.
	maxInlineRuns, maxPageRuns = 128, 16384
)

// manifest says which rows of a source are in the destination. Its size grows with
// the number of rejected rows, not with the source.
type manifest struct {
	Version int     `json:"version"`
	Runs    runList `json:"runs,omitempty"`
	// Sample and Last are fingerprints of written rows.
	Sample sample `json:"sample,omitempty"`
	Last   uint64 `json:"last,string,omitempty"`
	// DroppedCount counts the rows that a transform dropped.
	RejectedCount int64 `json:"rejected,omitempty"`
	DroppedCount  int64 `json:"dropped,omitempty"`
	// PageCount is the number of pages with the runs before Runs.
	PageCount int `json:"pages,omitempty"`
	// IsStopped is set if the load has rejected more rows than it may.
	IsStopped bool `json:"stopped,omitempty"`
}

func parseManifest(data []byte) (m manifest, err error) {
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("the stored list of loaded rows is corrupt: %w", err)
	}
	if m.Version != manifestVersion {
		return m, fmt.Errorf("the list of loaded rows was stored by a newer datastash, in version %d; upgrade this one", m.Version)
	}
	return m, nil
}

func (m manifest) marshal() []byte {
	m.Version = manifestVersion
	data, _ := json.Marshal(m) // its fields cannot fail
	return data
}

// addRecord adds a record that follows all others. If retriesDrops is set, a dropped one is left out of the runs.
func (m *manifest) addRecord(record pipeline.TrackedRecord, retriesDrops bool) {
	switch record.Outcome {
	case pipeline.Skipped:
		return
	case pipeline.Rejected:
		m.RejectedCount++
		return
	case pipeline.Written:
		m.Sample.add(record.Fingerprint)
		m.Last = record.Fingerprint
	case pipeline.Dropped:
		m.DroppedCount += int64(min(record.Fingerprint, 1))
		if retriesDrops {
			return
		}
	}
	m.Runs.add(newRun(record.From, record.To, record.Fingerprint))
}

// merge adds the records of other.
func (m *manifest) merge(other manifest) {
	for _, r := range other.Runs {
		m.Runs.add(r)
	}
	for _, fingerprint := range other.Sample {
		m.Sample.add(fingerprint)
	}
	m.Last = cmp.Or(other.Last, m.Last)
	m.RejectedCount += other.RejectedCount
	m.DroppedCount += other.DroppedCount
	m.IsStopped = m.IsStopped || other.IsStopped
}

// isSampled reports whether a row with fingerprint is known to have been loaded.
func (m *manifest) isSampled(fingerprint uint64) bool {
	if fingerprint == m.Last {
		return true
	}
	_, isFound := slices.BinarySearch(m.Sample, fingerprint)
	return isFound
}

// moveRunsToPages returns the new pages of the manifest of the range id, if it has too many runs.
func (m *manifest) moveRunsToPages(id string) sqldb.Pages {
	if len(m.Runs) <= maxInlineRuns {
		return nil
	}
	pages := sqldb.Pages{}
	for runs := range slices.Chunk(m.Runs, maxPageRuns) {
		pages[formatPageName(id, m.PageCount)] = string(manifest{Runs: runs}.marshal())
		m.PageCount++
	}
	m.Runs = nil
	return pages
}

func formatPageName(id string, index int) string { return fmt.Sprintf("%s/%d", id, index) }

// sample holds the sampleSize lowest of some fingerprints, in ascending order.
type sample []uint64

func (s *sample) add(fingerprint uint64) {
	if len(*s) == sampleSize && fingerprint >= (*s)[sampleSize-1] {
		return
	}
	if index, isFound := slices.BinarySearch(*s, fingerprint); !isFound {
		*s = slices.Insert((*s)[:min(len(*s), sampleSize-1)], index, fingerprint)
	}
}

// MarshalText gives base64 of 8 bytes for each fingerprint.
func (s sample) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, []uint64(s))
	return base64.RawStdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText is the inverse of MarshalText.
func (s *sample) UnmarshalText(text []byte) error {
	data, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err == nil {
		*s = make(sample, min(len(data)/8, sampleSize))
		_, err = binary.Decode(data, binary.LittleEndian, []uint64(*s))
	}
	return err
}

// Fingerprint hashes the values of a decoded row, and with hasOwnKeys its keys too. Quoting, the
// delimiter, the line end and empty cells at the end do not change it. It is never 0 or RejectedFingerprint.
func Fingerprint(e *event.Event, hasOwnKeys bool) uint64 {
	const separator = 0xFF // no byte of UTF-8
	data, size := e.Batch().Buffer(512), 0
	for i := range e.Fields {
		field := &e.Fields[i]
		if hasOwnKeys {
			value := field.Value
			if items := value.Array(); len(items) == 1 { // An XML element is an array if it repeats in other rows.
				value = items[0]
			}
			data = value.AppendJSON(append(append(data, field.Key.String()...), separator))
			size = len(data)
		} else if text, _ := field.Value.Str(); text != "" {
			data = append(data, text...)
			size = len(data)
		} else if kind := field.Value.Kind(); kind != event.KindString && kind != event.KindNull {
			start := len(data)
			data = field.Value.AppendText(data)
			if field.Value.IsNumber() && bytes.IndexByte(data[start:], '.') >= 0 && !bytes.ContainsAny(data[start:], "eE") {
				data = bytes.TrimSuffix(bytes.TrimRight(data, "0"), []byte(".")) // A declared type may gain decimals.
			}
			size = len(data)
		}
		data = append(data, separator)
	}
	return max(xxh3.Hash(data[:size]), RejectedFingerprint+1)
}

// RejectedFingerprint is the fingerprint of each record that its reader rejects.
const RejectedFingerprint = 1
