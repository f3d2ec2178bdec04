package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"datastash/internal/connector/httpclient"
	"datastash/internal/storage"
)

// transfer is an io.Writer that counts the bytes of a file as they arrive.
type transfer struct{ byteCount, size atomic.Int64 }

func (t *transfer) Write(data []byte) (int, error) {
	t.byteCount.Add(int64(len(data)))
	return len(data), nil
}

// Transfer is the progress of a Fetch. Size is 0 if it is not known.
type Transfer struct {
	Bytes int64 `json:"bytes"`
	Size  int64 `json:"size"`
}

// GetTransfer returns the progress of the Fetch with transferID, which is zero unless that is running.
func (h *Hub) GetTransfer(transferID string) Transfer {
	stored, _ := h.transfers.Load(transferID)
	if t, isRunning := stored.(*transfer); isRunning {
		return Transfer{t.byteCount.Load(), max(t.size.Load(), 0)}
	}
	return Transfer{}
}

// Fetch stores a copy of what a URL leads to, or of a file under one of the Roots. The caller chooses transferID.
func (h *Hub) Fetch(ctx context.Context, location, transferID string) (*Upload, error) {
	select {
	case h.fetching <- struct{}{}:
		defer func() { <-h.fetching }()
	default:
		return nil, fmt.Errorf("the server is already fetching %d files; try again later, or upload the file", cap(h.fetching))
	}
	progress := new(transfer)
	if transferID != "" {
		h.transfers.Store(transferID, progress)
		defer h.transfers.Delete(transferID)
	}
	location = strings.TrimSpace(location)
	var options storage.Options
	switch _, _, isMember := storage.SplitMember(location); {
	case isMember && !storage.IsLocal(location):
		return nil, errors.New("give the URL of the whole archive, without !/") // whose download counts against MaxUpload
	case storage.IsURL(location):
		options.Client = httpclient.NewRestrictedClient(h.Networks)
		defer options.Client.CloseIdleConnections()
	case !storage.IsRemotePath(location):
		return h.copyFromRoot(ctx, location, progress)
	case storage.IsUnderRemoteRoot(location, h.Roots): // Only here are the server's credentials used.
	case storage.HasOwnPassword(location): // It may name any host that an http URL may.
		options.Dial = httpclient.NewRestrictedDialer(h.Networks).DialContext
	default:
		return nil, fmt.Errorf("%s is not under a URL that the server's operator has allowed, so the server does not use its credentials for it", storage.DisplayName(location))
	}
	source, err := storage.Open(ctx, location, options)
	if err != nil {
		return nil, err
	}
	return h.store(ctx, &Upload{Name: storage.Base(location), Origin: storage.DisplayName(location)}, source, progress)
}

func (h *Hub) copyFromRoot(ctx context.Context, path string, progress *transfer) (*Upload, error) {
	file, err := h.openUnderRoot(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := storage.FromReader(ctx, path, file)
	if err != nil {
		return nil, err
	}
	return h.store(ctx, &Upload{Name: filepath.Base(path), Origin: path}, source, progress)
}

// openUnderRoot follows no link out of a root.
func (h *Hub) openUnderRoot(path string) (*os.File, error) {
	for _, dir := range h.Roots {
		inside, err := filepath.Rel(dir, path)
		if err != nil || !filepath.IsLocal(inside) || storage.IsRemotePath(dir) {
			continue
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		if info, err := root.Stat(inside); err != nil || !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a file under %s", path, dir)
		}
		return root.Open(inside)
	}
	return nil, errors.New("give a URL that starts with http:// or https://; a path on the server must lie under a directory that its operator has allowed")
}
