package pipeline

import (
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"datastash/internal/config/headerfilter"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

var errHeaderLost = errors.New("the header of this row's file was not read by this csv filter; give the filter its columns")

// headers holds the headers of one source that probing did not find. They are
// saved with its position, since the next run does not see them again.
type headers struct {
	// resumed is set if the source is not read from its start.
	resumed bool
	all     sync.Map // *headerSlot by headerfilter.Spec

	mu    sync.Mutex
	names map[string][]string // by the filter's id
}

type headerSlot = atomic.Pointer[headerfilter.Layout]

func headersKey(source *plugin.Source) string { return state.Private + "headers:" + source.ID }

func (h *headers) of(spec headerfilter.Spec) *headerSlot {
	header, ok := h.all.Load(spec)
	if !ok {
		header, _ = h.all.LoadOrStore(spec, new(headerSlot))
	}
	return header.(*headerSlot)
}

// find returns a filter's header: the saved one, or else the first row to reach it.
func (h *headers) find(task *blockTask, filter string, row []string) (names []string, isRow bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.names == nil {
		h.names = map[string][]string{}
		if store := task.store(); store != nil {
			_ = json.Unmarshal(store.Get(headersKey(task.source)), &h.names) // there may be none
		}
	}
	switch {
	case !h.resumed:
		h.names[filter] = row
		task.headerNames, err = json.Marshal(h.names)
		return row, true, err
	case h.names[filter] != nil:
		return h.names[filter], false, nil
	case task.source.Columns != nil:
		return task.source.Columns, false, nil
	}
	return nil, false, errHeaderLost
}

// only returns the header, if there is just one.
func (h *headers) only() (header []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, names := range h.names {
		if len(h.names) == 1 {
			header = names
		}
	}
	return header
}

// headersOf gives a replayed row, and each file that another pipeline read, headers of its own.
func (s *sink) headersOf(block plugin.Block) *headers {
	if block.Source.Replay != nil {
		return &headers{resumed: true}
	} else if !block.Source.File || len(block.Data) == 0 {
		return nil
	}
	h, _ := s.relayed.LoadOrStore(block.Source, &headers{resumed: block.Offset > 0})
	return h.(*headers)
}
