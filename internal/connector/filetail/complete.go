package filetail

import (
	"errors"
	"fmt"
	"os"

	"datastash/internal/storage/state"
	"datastash/plugin"
)

// finish queues a file that has been sent whole for file_completed_action.
func (f *Follower) finish(n *watchedFile) {
	if (f.Delete || f.CompletedLog != "") && f.Globs.Match(n.path) {
		f.finished = append(f.finished, n)
	}
}

// finishEmpty is finish for a file that may only just have been created.
func (f *Follower) finishEmpty(n *watchedFile) pollResult {
	if f.Finite && n.isIdle() {
		f.finish(n)
	}
	return pollOnChange
}

func (f *Follower) completeIfMany() error {
	if len(f.finished) < 256 {
		return nil
	}
	return f.complete()
}

// complete logs and deletes the finished files, once their rows are delivered.
func (f *Follower) complete() error {
	if len(f.finished) == 0 {
		return nil
	}
	finished := f.finished
	f.finished = nil
	if err := f.sink.Drain(); err != nil {
		return err
	}
	for _, n := range finished {
		// A file that has changed meanwhile has rows that were not read.
		if info, err := os.Stat(n.path); err != nil || getInode(n.path, info) != n.inode || getFileVersion(info) != n.readVersion {
			continue
		}
		if err := f.completeOne(n); err != nil {
			return err
		}
	}
	return nil
}

func (f *Follower) completeOne(n *watchedFile) error {
	if f.CompletedLog != "" {
		var files state.Files
		err := files.Append(plugin.File{Path: f.CompletedLog}, []byte(n.path+"\n"))
		if err := errors.Join(err, files.Close()); err != nil {
			return fmt.Errorf("cannot write file_completed_log_path: %w", err)
		}
	}
	if f.Delete {
		if err := os.Remove(n.path); err != nil {
			return fmt.Errorf("the file was delivered, but cannot be deleted: %w", err)
		}
		// It stays open for a while, in case its writer had only paused.
		f.move(n, "")
	}
	t := n.tracked
	if t == nil {
		return nil
	}
	t.updateState(func(r *savedState) { r.Completed = true })
	if f.Delete {
		// The same file, dropped again, is new.
		remove(f.contents.byName, t.Name, t)
		t.deleted = true
		return f.put(t, nil)
	}
	return f.save(t)
}
