package filetail

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"time"

	"datastash/plugin"
)

// pollResult says when a file must be polled again.
type pollResult int

const (
	pollOnChange pollResult = iota // when it changes
	pollSoon                       // it waits for a file to be idle
	pollNow                        // at once
)

// pollFile calls advanceFile for n, and handles its read errors.
func (f *Follower) pollFile(n *watchedFile) (pollResult, error) {
	step, err := f.advanceFile(n)
	if n.tracked != nil {
		n.tracked.failed = err != nil && f.ctx.Err() == nil
	}
	readErr, ofFile := errors.AsType[readError](err)
	if !ofFile || f.ctx.Err() != nil {
		return step, err
	}
	if path, ok := errors.AsType[*fs.PathError](readErr.error); ok {
		readErr.error = path.Err
	}
	err = fmt.Errorf("cannot read %s: %w", n.name, readErr.error)
	switch {
	case errors.Is(err, errGone):
		if f.statPaths([]string{n.path}); f.Finite && n.path == "" {
			return pollOnChange, err
		}
		return pollNow, nil
	case f.Finite && f.CheckArchives && n.isCompressed() && n.tracked == nil:
		f.skipped = errors.Join(f.skipped, err)
		return pollOnChange, nil
	case f.Finite:
		return pollOnChange, err
	case errors.Is(err, errReplaced):
		f.findRotatedFiles([]string{f.detachTruncated(n)})
		return pollNow, nil
	}
	f.warnOnce(err.Error() + "; it will be tried again")
	if n.tracked != nil {
		n.tracked.abandonStream()
	}
	if f.close(n); !n.isCompressed() {
		n.version = fileVersion{} // so that the next scan finds it changed
	}
	return pollOnChange, nil
}

func (f *Follower) advanceFile(n *watchedFile) (pollResult, error) {
	switch {
	case !n.hasUnreadData():
		if n.tracked != nil && !n.checked {
			n.checked = true
			f.unchangedCount++
			f.sink.Advance(n.version.Size)
		}
		return f.finalizeContent(n)
	case n.isCompressed() && !f.Finite && !n.isIdle():
		return pollSoon, nil
	}
	if err := f.ensureOpen(n); err != nil {
		return pollOnChange, readError{err}
	}
	if n.tracked == nil {
		if step, err := f.identifyContent(n); n.tracked == nil || err != nil {
			return step, err
		}
	}
	if n.tracked.stream == nil {
		if step, err := f.waitForOlderGenerations(n); step != pollOnChange || err != nil {
			return step, err
		}
	}
	if err := f.read(n); err != nil || n.hasUnreadData() {
		return pollNow, err
	}
	return f.finalizeContent(n)
}

// waitForOlderGenerations lets the files that were at a file's name finish first.
func (f *Follower) waitForOlderGenerations(n *watchedFile) (pollResult, error) {
	contents := f.contents.byName[n.name]
	for _, t := range contents {
		switch old := t.file; {
		case t == n.tracked:
		case old == nil && !n.moved:
			if err := f.retireContent(t); err != nil {
				return pollOnChange, err
			}
		case old != nil && !n.moved && f.active[old] && !f.Finite && t.stream != nil && t.stream.Held() > 0 && !old.isIdle():
			return pollSoon, nil
		}
	}
	if len(contents) > 1 && !n.moved && !n.yielded && n.tracked.Mark.Offset == 0 {
		// Generations that were found just now come before this one.
		n.yielded = true
		return pollNow, nil
	}
	return pollOnChange, nil
}

// read gives a file's new bytes to its content's stream.
func (f *Follower) read(n *watchedFile) (err error) {
	t, version := n.tracked, n.version
	t.updateState(func(r *savedState) {
		r.Path, r.Inode, r.Version = n.path, n.inode, version
		r.Ended, r.Completed, r.Delivered = false, false, fingerprint{}
	})
	r := &reader{ctx: f.ctx, tracked: t, file: n.file, advance: func(int64) {}}
	if f.Finite {
		r.advance = f.sink.Advance
	}
	var from io.Reader = seeker{r}
	end := version.Size
	if n.isCompressed() {
		t.abandonStream()
		decompressed, err := n.openDecompressed(r.advance)
		if err != nil {
			return readError{err}
		}
		defer decompressed.Close()
		r.decompressed, from, end = decompressed, r, math.MaxInt64
	}
	defer func() {
		if r.err != nil && errors.Is(err, r.err) {
			err = readError{err}
		}
	}()
	if t.stream == nil {
		config := plugin.StreamConfig{Source: f.getSource(t), Codec: f.Codec, Delimiter: f.Delimiter, Table: true, From: t.Mark}
		if f.store.Durable() {
			config.Store, config.Key, config.Position = f.store, contentKeyPrefix+t.id, t.encodePosition
		}
		if t.stream, err = plugin.OpenStream(f.ctx, f.sink, config); err != nil {
			return err
		}
	}
	if r.limit = t.Skip; t.Skip > 0 {
		if err := t.stream.Skip(from); err != nil {
			return err
		}
		t.updateState(func(r *savedState) { r.Skip = 0 })
		if err := f.save(t); err != nil {
			return err
		}
	}
	if r.limit = end; f.Turn > 0 && !n.isCompressed() {
		r.limit = min(end, t.offset+f.Turn)
	}
	if _, err = t.stream.ReadFrom(from); err == nil && (r.limit == end || t.offset < r.limit) {
		n.readVersion = version
	}
	return err
}

// hasUnterminatedLine reports whether t's stream holds a record without a delimiter.
func (f *Follower) hasUnterminatedLine(t *trackedContent) bool {
	suffix := t.fingerprinter.suffix
	return t.stream.Held() > 0 && (f.Codec.NewCutter == nil || len(suffix) > 0 && suffix[len(suffix)-1] != '\n')
}

// holdBackLastLine leaves an unterminated last line of a finite run to the next
// run, if the file is still being written. It first waits until the last write
// is a second old.
func (f *Follower) holdBackLastLine(n *watchedFile) (held bool, err error) {
	t := n.tracked
	if !f.Finite || !f.store.Durable() || n.isCompressed() || n.path == "" || n.file == nil || !f.hasUnterminatedLine(t) {
		return false, nil
	}
	select {
	case <-time.After(idleTimeout - time.Since(n.changedAt)):
	case <-f.ctx.Done():
		return false, f.ctx.Err()
	}
	hasWriter := isOpenForWriting(n.file)
	info, err := n.file.Stat()
	if err != nil {
		return false, readError{err}
	}
	if !hasWriter && getFileVersion(info) == n.readVersion {
		return false, nil
	}
	message := "the last line is unterminated and the file is still being written, so the line is held back for the next run"
	if f.Codec.NewStream != nil {
		message = "the file is still being written, so its new rows are held back for the next run"
	}
	f.Log.Warn(message, "file", n.name, "line", t.stream.Mark().Line+1)
	f.close(n)
	t.abandonStream()
	return true, nil
}

// finalizeContent ends the content of a file that is read, if no more is to be expected.
func (f *Follower) finalizeContent(n *watchedFile) (pollResult, error) {
	t := n.tracked
	if t == nil {
		return pollOnChange, nil
	}
	complete := f.Finite || f.Whole || n.isCompressed() || n.moved
	if !t.Ended && t.stream != nil {
		holding := t.stream.Held() > 0
		switch {
		case !complete && (!holding || t.hasLoggedPartialLine):
			return pollOnChange, nil
		case !f.Finite && !n.isIdle():
			return pollSoon, nil
		case !complete:
			if f.hasUnterminatedLine(t) {
				t.hasLoggedPartialLine = true
				f.Log.Info("the last record has no end yet, so it is held until more is written (--once delivers it if its writer has finished)",
					"file", n.name, "line", t.stream.Mark().Line+1)
			}
			return pollOnChange, nil
		}
		if held, err := f.holdBackLastLine(n); held || err != nil {
			return pollOnChange, err
		}
		if err := f.closeStream(t); err != nil {
			return pollOnChange, err
		}
		t.updateState(func(r *savedState) { r.Ended = true })
		if err := f.save(t); err != nil {
			return pollOnChange, err
		}
	}
	if f.Finite {
		f.close(n)
		t.abandonStream()
	}
	if f.Whole && t.Ended && !t.Completed {
		f.finish(n)
	}
	return pollOnChange, nil
}
