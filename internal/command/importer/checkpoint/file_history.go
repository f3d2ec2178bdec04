package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"datastash/internal/base/diag"
	"datastash/internal/connector/sqldb"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// The prefixes of the keys of a fileHistory.
const progressKeyPrefix, pageKeyPrefix = "range:", "page:"

// fileHistory keeps progress in the state directory, in a store for each
// destination and source. A rerun repeats the last requests with the same idempotency keys.
type fileHistory struct {
	env         *plugin.Env
	destination string
	// isReadOnly creates and changes no store.
	isReadOnly bool
	stores     map[*Source]*state.Store

	// These are for the range that is being loaded. saved is its last progress.
	store    *state.Store
	saved    sqldb.Progress
	describe describeFunc
}

// NewFileHistory returns the history of a destination that cannot store one.
func NewFileHistory(env *plugin.Env, destination string, isReadOnly bool) History {
	return &fileHistory{env: env, destination: destination, isReadOnly: isReadOnly, stores: map[*Source]*state.Store{}}
}

func (h *fileHistory) List(_ context.Context, sources []*Source) (all []sqldb.Progress, err error) {
	commonStore, err := h.openVersion1(sources)
	if err != nil {
		return nil, err
	}
	byKey := map[string]*state.Store{}
	listed := map[*state.Store]bool{}
	for _, source := range sources {
		key := fmt.Sprintf("%q", append([]string{h.destination}, source.listNames()...))
		store := cmp.Or(commonStore, byKey[key])
		if store == nil {
			if store, err = h.openStore(key, !h.isReadOnly); err != nil {
				return nil, err
			}
		}
		h.stores[source], byKey[key] = store, store
		if listed[store] {
			continue
		}
		listed[store] = true
		for key, value := range store.All() {
			if !strings.HasPrefix(key, progressKeyPrefix) {
				continue
			}
			var progress sqldb.Progress
			if err := json.Unmarshal(value, &progress); err != nil {
				return nil, fmt.Errorf("the stored progress of %s is corrupt: %w", source.Name, err)
			}
			all = append(all, progress)
		}
	}
	slices.SortFunc(all, func(a, b sqldb.Progress) int { return a.Updated.Compare(b.Updated) })
	return all, nil
}

func (s *Source) listNames() []string {
	return []string{cmp.Or(s.FeedID, s.Location, s.getIdentity()), s.Sheet, s.RowSelection}
}

// openStore locks the store called key. Unless creates is set, one that does not exist is kept in memory.
func (h *fileHistory) openStore(key string, creates bool) (*state.Store, error) {
	path := filepath.Join(h.env.DataDir, "positions", state.Name(h.env.PipelineID, key, "1")+".jsonl")
	if _, err := os.Stat(path); err != nil && !creates {
		return new(state.Store), nil
	}
	store, err := h.env.Positions(path, "")
	if _, isLocked := errors.AsType[*diag.Problem](err); isLocked {
		return nil, errors.New("the same import is running already")
	} else if err != nil {
		return nil, err
	}
	return store.(*state.Store), nil
}

// checkpointV1 is how far a source was delivered, as version 1 stored it under the source's index.
type checkpointV1 struct {
	ID     string      `json:"id"`
	Digest string      `json:"digest"`
	Mark   plugin.Mark `json:"mark"`
}

// openVersion1 returns the one store in which version 1 kept all sources of an
// interrupted import, with its checkpoints converted, or nil if there is none.
func (h *fileHistory) openVersion1(sources []*Source) (*state.Store, error) {
	names := []string{h.destination}
	for _, source := range sources {
		names = append(names, source.listNames()...)
	}
	store, err := h.openStore(strings.Join(names, "\n"), false)
	if err != nil || len(store.All()) == 0 {
		return nil, err
	}
	values := store.All()
	if h.isReadOnly {
		store = new(state.Store)
	}
	for i, source := range sources {
		var old checkpointV1
		if json.Unmarshal(values[strconv.Itoa(i)], &old) != nil {
			continue
		}
		whole := Span{source.From, plugin.Mark{Offset: source.To}}
		claim := LoadRange{Version: version, Load: old.ID, Digest: old.Digest, Size: source.Size, Location: source.getQualifiedLocation(), Whole: whole, Range: whole}
		progress := sqldb.Progress{Source: old.ID, Name: source.Name, Note: claim.marshal(), End: old.Mark}
		values[progressKeyPrefix+old.ID], values[strconv.Itoa(i)] = marshalProgress(progress), nil
	}
	return store, store.PutAll(values)
}

func marshalProgress(progress sqldb.Progress) []byte {
	progress.Updated = time.Now().UTC()
	data, _ := json.Marshal(progress) // its fields cannot fail
	return data
}

func (h *fileHistory) ReadPage(_ context.Context, source *Source, name string) (string, error) {
	return string(h.stores[source].Get(pageKeyPrefix + name)), nil
}

func (h *fileHistory) Update(_ context.Context, source *Source, update sqldb.HistoryUpdate) error {
	values := map[string][]byte{}
	for name, text := range update.Pages {
		values[pageKeyPrefix+name] = nil
		if text != "" {
			values[pageKeyPrefix+name] = []byte(text)
		}
	}
	for _, progress := range update.Stored {
		values[progressKeyPrefix+progress.Source] = marshalProgress(progress)
	}
	for _, progress := range update.Deleted {
		values[progressKeyPrefix+progress.Source] = nil
	}
	return h.stores[source].PutAll(values)
}

func (h *fileHistory) Track(pending Pending, describe describeFunc, config *plugin.StreamConfig) {
	h.store, h.describe, h.saved = h.stores[pending.Source], describe, sqldb.Progress{}
	config.Store, config.Key = h.store, progressKeyPrefix+pending.ID
	_ = json.Unmarshal(h.store.Get(config.Key), &h.saved) // List has parsed it, or Update has written it
	config.Position = func(end plugin.Mark) []byte {
		next := h.saved
		next.End = end
		return h.advance(next)
	}
}

// advance stores the pages of next, and returns it with its manifest.
func (h *fileHistory) advance(next sqldb.Progress) []byte {
	var pages sqldb.Pages
	next.Manifest, pages = h.describe(h.saved, next)
	for name, text := range pages {
		_ = h.store.Put(pageKeyPrefix+name, []byte(text)) // the store then fails to write next too
	}
	h.saved = next
	return marshalProgress(next)
}

func (h *fileHistory) Complete(_ context.Context, source *plugin.Source) error {
	next := h.saved
	next.Done = true
	return h.store.Put(progressKeyPrefix+source.ID, h.advance(next))
}
