package storage

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	maxCachedArchives  = 16
	archiveIdleTimeout = 5 * time.Minute
)

// archiveCache keeps recent archives open, so that each is indexed, downloaded and
// decompressed once rather than once for each member.
type archiveCache struct {
	mutex sync.Mutex
	// recent has the most recently used archive last.
	recent []*cachedArchive
}

var archives archiveCache

type cachedArchive struct {
	*Archive
	location string
	// file and its version are set for a local archive.
	file    *os.File
	version string
	// referenceCount counts the readers, and the cache while it holds the archive.
	referenceCount int
	idleTimer      *time.Timer
}

// acquire returns the archive at location. Call release when it is no longer read.
func (c *archiveCache) acquire(ctx context.Context, location string, mustReload bool) (*cachedArchive, error) {
	if archive := c.find(location, getLocalVersion(location)); archive != nil && !mustReload {
		return archive, nil
	} else if archive != nil {
		c.release(archive)
	}
	archive, err := loadArchive(ctx, location)
	if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if index := slices.IndexFunc(c.recent, func(a *cachedArchive) bool { return a.location == location }); index >= 0 {
		c.evict(c.recent[index])
	} else if len(c.recent) == maxCachedArchives {
		c.evict(c.recent[0])
	}
	archive.referenceCount = 2
	archive.idleTimer = time.AfterFunc(archiveIdleTimeout, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if archive.referenceCount == 1 {
			c.evict(archive)
		}
	})
	c.recent = append(c.recent, archive)
	return archive, nil
}

// find is acquire for an archive that is cached. It returns nil for any other.
func (c *archiveCache) find(location, version string) *cachedArchive {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	index := slices.IndexFunc(c.recent, func(a *cachedArchive) bool { return a.location == location && a.version == version })
	if index < 0 {
		return nil
	}
	archive := c.recent[index]
	archive.referenceCount++
	c.recent = append(slices.Delete(c.recent, index, index+1), archive)
	return archive
}

func (c *archiveCache) release(archive *cachedArchive) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	archive.idleTimer.Reset(archiveIdleTimeout)
	archive.dropReference()
}

// evict needs c.mutex.
func (c *archiveCache) evict(archive *cachedArchive) {
	if index := slices.Index(c.recent, archive); index >= 0 {
		c.recent = slices.Delete(c.recent, index, index+1)
		archive.dropReference()
	}
}

func (a *cachedArchive) dropReference() {
	if a.referenceCount--; a.referenceCount > 0 {
		return
	}
	a.idleTimer.Stop()
	a.Close() // it was only read
	if a.file != nil {
		a.file.Close()
	}
}

func loadArchive(ctx context.Context, location string) (*cachedArchive, error) {
	raw, metadata, err := selectFS(location).Open(ctx, location, Options{})
	if err != nil {
		return nil, err
	}
	archive := &cachedArchive{location: location}
	if file, isFile := raw.(*os.File); isFile {
		archive.file, archive.version = file, metadata.Version
		if archive.Archive, err = ReadArchive(ctx, io.NewSectionReader(file, 0, metadata.Size)); err != nil {
			file.Close()
		}
		return archive, err
	}
	defer raw.Close()
	if IsLocal(location) {
		return nil, errors.New("an archive must be a regular file or a URL, not a pipe")
	}
	source := &Source{Metadata: metadata}
	if err := source.start(ctx, io.NopCloser(raw), Options{}); err != nil {
		return nil, err
	}
	defer source.Close()
	archive.Archive, err = spoolArchive(source)
	return archive, err
}
