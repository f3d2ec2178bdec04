// Package filetail reads the files that match a set of globs, to their end or as
// they grow, and resumes after a restart at the last delivered offset.
//
// A watchedFile is a file on disk, identified by its inode. A trackedContent is
// content that has been read, identified by its fingerprint, with its position.
// Rotation, an editor's save and inode reuse all detach a trackedContent from
// one watchedFile and may attach it to another.
package filetail

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"datastash/internal/base/diag"
	"datastash/plugin"
)

const (
	// idleTimeout is how long a file must stay unchanged to count as complete.
	idleTimeout = time.Second
	// rotationGracePeriod is how long a file that has left the globs is still followed, since
	// its writer may not have noticed.
	rotationGracePeriod = 2 * time.Minute
	// activePollInterval is the poll interval while a file is active.
	activePollInterval = 50 * time.Millisecond
)

// Config says what to read, and how.
type Config struct {
	Globs Globs
	// Finite reads what is there and ends.
	Finite bool
	// Whole treats a file as complete after idleTimeout; otherwise it is tailed.
	Whole bool
	// FromEnd skips what the files hold when they are first ever seen.
	FromEnd bool
	// IgnoreOlder, if set, skips a file of that age until it changes.
	IgnoreOlder *time.Duration
	// Poll is the minimum time between two scans of all files.
	Poll time.Duration
	// CloseOlder is how long an idle file stays open, and ForgetAfter how long
	// the position of one that is gone is kept.
	CloseOlder, ForgetAfter time.Duration
	MaxOpen                 int
	// Turn, if set, is the maximum number of bytes to read of one file before the next.
	Turn               int64
	ByPath, Descending bool
	// CheckArchives decompresses a file once before any of it is sent.
	CheckArchives bool
	// Delete and CompletedLog are what is done with a Whole file once it is delivered.
	Delete       bool
	CompletedLog string

	Codec     *plugin.Codec
	Delimiter string
	// Fields gives the fields for a file's events.
	Fields func(path string) []plugin.SourceField
	Log    *slog.Logger
}

// Follower reads the files of one Config.
type Follower struct {
	Config
	ctx   context.Context
	sink  plugin.Sink
	store plugin.Positions

	files  map[string]*watchedFile // by inode
	byPath map[string]*watchedFile
	// active holds the files that have something to do, now or soon.
	active    map[*watchedFile]bool
	openCount int
	contents  contentIndex
	// rotationPatterns holds the patterns of the names that rotation was seen to give.
	rotationPatterns map[string]bool
	// isFirstRun is set until the files of the very first start have their offsets.
	isFirstRun bool
	finished   []*watchedFile
	// replaced holds the names to search beside in the next pass, each directory once.
	replaced []string
	// unchangedCount counts the files with nothing new since an earlier run.
	unchangedCount int
	warnings       map[string]bool
	skipped        error
}

// Open loads the positions and finds the files.
func Open(c Config, store plugin.Positions) (*Follower, error) {
	f := &Follower{
		Config: c, store: store, files: map[string]*watchedFile{}, byPath: map[string]*watchedFile{},
		active: map[*watchedFile]bool{}, rotationPatterns: map[string]bool{}, warnings: map[string]bool{},
	}
	f.MaxOpen = max(min(c.MaxOpen, descriptorLimit()/2), 1)
	if err := f.load(); err != nil {
		return nil, err
	}
	paths, unmatched, err := c.Globs.Expand()
	if err != nil && c.Finite {
		return nil, err
	}
	// A directory that this input empties is often empty.
	if len(unmatched) > 0 && c.Finite && (len(paths) == 0 && !c.Delete || slices.ContainsFunc(unmatched, isLiteral)) {
		return nil, explainUnmatched(unmatched)
	}
	for _, glob := range unmatched {
		problem := explainUnmatched([]string{glob})
		if problem.Warning = true; !c.Finite {
			problem.Message += "; waiting for it"
		}
		c.Log.Warn(problem.Error())
	}
	f.statAllPaths(paths, unmatched)
	f.setInitialOffsets()
	return f, nil
}

// Run sends the files to sink until they end, if Finite, or until ctx does.
func (f *Follower) Run(ctx context.Context, sink plugin.Sink) error {
	f.ctx, f.sink = ctx, sink
	var err error
	if f.Finite {
		err = f.readOnce()
	} else {
		err = f.follow()
	}
	if err == nil || ctx.Err() != nil {
		err = cmp.Or(f.stop(), err)
	}
	for _, n := range f.files {
		f.close(n)
		if n.tracked != nil {
			n.tracked.abandonStream()
		}
	}
	return cmp.Or(err, f.skipped)
}

func (f *Follower) readOnce() error {
	for n := range f.active {
		f.sink.Expect(n.version.Size)
	}
	for len(f.active) > 0 {
		if _, err := f.pollActiveFiles(); err != nil {
			return err
		}
	}
	if f.unchangedCount > 0 {
		f.Log.Info(fmt.Sprintf(`%s had nothing new since an earlier run; sincedb_path => "/dev/null" reads files again`, diag.Plural(f.unchangedCount, "file")))
	}
	return f.closeIdleFiles()
}

func (f *Follower) follow() error {
	var notification sync.WaitGroup
	defer notification.Wait()
	w := f.watch()
	defer w.close()
	var nextPoll time.Time
	for caughtUp := false; ; {
		paths, created, all := w.takeChanges()
		for _, c := range created {
			f.registerFile(c.path, c.info, c.file)
		}
		if began := time.Now(); all || began.After(nextPoll) {
			w.watchDirectories()
			matches, unmatched, err := f.Globs.Expand()
			if err != nil {
				f.warnOnce(err.Error())
			}
			f.statAllPaths(append(matches, paths...), unmatched)
			w.watchSymlinks(f.files)
			if err := f.closeIdleFiles(); err != nil {
				return err
			}
			nextPoll = time.Now().Add(w.getPollInterval(time.Since(began)))
		} else {
			f.statPaths(paths)
		}
		more, err := f.pollActiveFiles()
		if err != nil {
			return err
		} else if more {
			continue
		}
		if !caughtUp && len(f.files) > 0 {
			caughtUp = true
			// Reading goes on meanwhile: an output may need later rows to judge one that fails.
			files := len(f.files)
			notification.Go(func() {
				if f.sink.Drain() == nil {
					f.logCaughtUp(files)
				}
			})
		}
		wait := time.Until(nextPoll)
		if len(f.active) > 0 {
			wait = min(wait, activePollInterval)
		}
		if err := w.wait(f.ctx, wait); err != nil {
			return err
		}
	}
}

func (f *Follower) logCaughtUp(files int) {
	message := fmt.Sprintf("caught up with %s; waiting for more rows (--once ends here instead)", diag.Plural(files, "file"))
	if f.FromEnd && !f.Whole {
		message += `; rows that were there at the first start are read only with start_position => "beginning"`
	}
	f.Log.Info(message)
}

// pollActiveFiles polls each active file once, and reports whether one returned pollNow.
func (f *Follower) pollActiveFiles() (more bool, err error) {
	// Content is detached first, so that it can be identified in other files.
	for _, n := range slices.Collect(maps.Keys(f.active)) {
		if n.path == "" && n.file == nil {
			f.removeFile(n)
		} else if n.tracked != nil && n.hasUnreadData() && !f.isAppendOnly(n) {
			f.replaced = append(f.replaced, f.detachTruncated(n))
		}
	}
	f.findRotatedFiles(f.replaced)
	f.replaced = nil
	for _, n := range slices.SortedFunc(maps.Keys(f.active), f.compare) {
		if err := cmp.Or(f.ctx.Err(), f.completeIfMany()); err != nil {
			return false, err
		}
		if !f.active[n] {
			continue
		}
		next, err := f.pollFile(n)
		if err != nil {
			return false, err
		}
		if more = more || next == pollNow; next == pollOnChange {
			delete(f.active, n)
		}
	}
	if f.isFirstRun && !more && f.store.Durable() {
		f.isFirstRun, err = false, f.store.Put(initializedKey, []byte("true"))
	}
	return more, cmp.Or(err, f.complete())
}

func (f *Follower) compare(a, b *watchedFile) int {
	order := strings.Compare(a.name, b.name)
	if !f.ByPath {
		order = cmp.Or(cmp.Compare(a.version.Modified, b.version.Modified), order)
	}
	if a.name != b.name && f.Descending {
		return -order
	}
	return cmp.Or(order, cmp.Compare(a.version.Modified, b.version.Modified), cmp.Compare(a.getRank(), b.getRank()))
}

// stop delivers the last lines that no later run would find again.
func (f *Follower) stop() error {
	for _, n := range slices.SortedFunc(maps.Values(f.files), f.compare) {
		if n.tracked != nil && !n.hasUnreadData() && (!f.store.Durable() || n.path == "") {
			if err := f.closeStream(n.tracked); err != nil {
				return err
			}
		}
	}
	return f.complete()
}

func (f *Follower) warnOnce(message string) {
	if len(f.warnings) > 10_000 {
		clear(f.warnings)
	}
	if !f.warnings[message] {
		f.warnings[message] = true
		f.Log.Warn(message)
	}
}
