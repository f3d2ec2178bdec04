package filetail

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// maxCreatedFiles bounds the new files that are held open before their first poll.
const maxCreatedFiles = 128

// watcher collects file system notifications. They only report sooner what polling
// would find.
type watcher struct {
	globs    Globs
	poll     time.Duration
	limit    int
	notifier *fsnotify.Watcher // nil if there are none
	// isIncomplete is set if some directory could not be watched.
	isIncomplete bool
	wake         chan struct{}
	done         chan struct{}

	mu      sync.Mutex
	paths   map[string]bool
	created []createdFile
	all     bool
}

// createdFile is a file that was opened as soon as it appeared, so that it can be
// read even if it is rotated away while the pipeline is full.
type createdFile struct {
	path string
	info fs.FileInfo
	file *os.File
}

func (f *Follower) watch() *watcher {
	w := &watcher{
		globs: f.Globs, poll: f.Poll, limit: min(maxCreatedFiles, f.MaxOpen/2), isIncomplete: true,
		wake: make(chan struct{}, 1), done: make(chan struct{}), paths: map[string]bool{},
	}
	// Elsewhere, watching a directory takes a descriptor for each file in it.
	if runtime.GOOS == "linux" || runtime.GOOS == "windows" {
		if notifier, err := fsnotify.NewWatcher(); err == nil {
			w.notifier, w.isIncomplete = notifier, false
			go w.collectEvents()
		}
	}
	return w
}

func (w *watcher) collectEvents() {
	defer close(w.done)
	for {
		select {
		case e, ok := <-w.notifier.Events:
			if !ok {
				return
			}
			w.recordEvent(e)
		case <-w.notifier.Errors: // some notifications were lost
			w.mu.Lock()
			w.all = true
			w.mu.Unlock()
			w.signal()
		}
	}
}

func (w *watcher) recordEvent(e fsnotify.Event) {
	selected := w.globs.Match(e.Name)
	if !selected && e.Op == fsnotify.Write && !slices.ContainsFunc(listRotationSources(e.Name), w.globs.Match) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.signal()
	if w.paths[e.Name] = true; !e.Has(fsnotify.Create) {
		return
	}
	info, err := os.Stat(e.Name)
	if w.all = w.all || err == nil && info.IsDir(); err != nil || !selected || !info.Mode().IsRegular() || len(w.created) >= w.limit {
		return
	}
	if file, err := openShared(e.Name); err == nil {
		if info, err = file.Stat(); err == nil {
			w.created = append(w.created, createdFile{e.Name, info, file})
		} else {
			file.Close()
		}
	}
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// takeChanges returns the paths that have changed, and whether all are to be looked at.
func (w *watcher) takeChanges() (paths []string, created []createdFile, all bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	paths, created, all = slices.Collect(maps.Keys(w.paths)), w.created, w.all
	clear(w.paths)
	w.created, w.all = nil, false
	return paths, created, all
}

// watchDirectories watches each directory in which a file could appear.
func (w *watcher) watchDirectories() {
	if w.notifier != nil {
		w.isIncomplete = false
		for _, dir := range w.globs.listDirectories() {
			w.isIncomplete = w.notifier.Add(dir) != nil || w.isIncomplete
		}
	}
}

// watchSymlinks watches the files that are reached by a link from another directory.
func (w *watcher) watchSymlinks(files map[string]*watchedFile) {
	for _, n := range files {
		if n.link && n.path != "" && w.notifier != nil {
			w.isIncomplete = w.notifier.Add(n.path) != nil || w.isIncomplete
		}
	}
}

// getPollInterval is the time until the next scan of all files. It grows with what a
// scan costs, so that an idle run stays idle.
func (w *watcher) getPollInterval(cost time.Duration) time.Duration {
	if w.isIncomplete {
		return max(min(w.poll, 100*time.Millisecond), 20*cost)
	}
	return max(w.poll, min(200*cost, 15*time.Second))
}

func (w *watcher) wait(ctx context.Context, longest time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(longest):
	case <-w.wake:
		time.Sleep(2 * time.Millisecond) // a busy writer's lines then go in one block
	}
	return ctx.Err()
}

func (w *watcher) close() {
	if w.notifier != nil {
		w.notifier.Close()
		<-w.done
	}
	for _, c := range w.created {
		c.file.Close()
	}
}
