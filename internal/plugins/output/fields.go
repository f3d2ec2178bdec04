package output

import "datastash/event"

// fieldSelector copies some fields of each event to a flat row, for one worker.
type fieldSelector struct {
	paths []*event.Path
	keys  []event.Key
	row   event.Event
}

// newFieldSelector names the column of a nested field with nameNested.
func newFieldSelector(paths []*event.Path, nameNested func(*event.Path) string) *fieldSelector {
	s := &fieldSelector{paths: paths}
	for _, path := range paths {
		key, isTopLevel := path.Key()
		if !isTopLevel {
			key = event.KeyOf(nameNested(path))
		}
		s.keys = append(s.keys, key)
	}
	return s
}

// selectFields returns a row that is valid until the next call, or e if there are no paths.
func (s *fieldSelector) selectFields(e *event.Event) *event.Event {
	if s.paths == nil {
		return e
	}
	s.row.Fields = s.row.Fields[:0]
	for i, path := range s.paths {
		if v := e.Find(path); v != nil {
			s.row.Append(s.keys[i], *v)
		}
	}
	return &s.row
}
