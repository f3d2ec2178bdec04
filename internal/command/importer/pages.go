package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/internal/connector/httpclient"
	"datastash/internal/connector/paging"
	"datastash/internal/format"
	"datastash/internal/storage"
	"datastash/internal/storage/httpfs"
)

const (
	// maxPageBytes bounds one page, which is held in memory.
	maxPageBytes = 64 << 20
	// maxExaminedBytes is the size of the largest response that is examined for signs of a next page.
	maxExaminedBytes = 16 << 20
)

// openLocation is open for any source that is not a query. It joins the pages of a URL.
func (in *inspection) openLocation(ctx context.Context, p *SourceRange, location string) error {
	o := in.options
	object, err := storage.OpenObject(ctx, location, o.Encoding, storage.Options{Stdin: o.Stdin})
	if err != nil {
		return addCredentialsHint(err)
	}
	p.Object = *object
	if p.Response == nil {
		return p.openReader(ctx, &o.Options)
	}
	if name := p.Response.GetFileName(); name != "" && in.hasOneSource && in.DefaultTable == "" {
		in.DefaultTable = nameTableOfMany(name, name) // without its date, since the URL stays the same
	}
	if o.Paging.AppliesTo(p.Response.Header) {
		return p.joinPages(ctx, o)
	}
	err = p.openReader(ctx, &o.Options)
	if err != nil || o.Paging.IsDisabled() || p.Format != "json" && p.Format != "jsonl" {
		return err
	}
	text, isComplete, err := readText(ctx, &p.Object, maxExaminedBytes)
	if err == nil && isComplete {
		err = paging.CheckLastPage(text)
	}
	return addPagingHint(p.Name, err)
}

// joinPages replaces the first page by a temporary copy of the rows of all pages.
func (p *SourceRange) joinPages(ctx context.Context, o *Options) error {
	first, err := httpclient.ParseURL(p.Location)
	if err != nil {
		return p.WrapError(err)
	}
	spool, err := storage.NewSpool()
	if err != nil {
		return err
	}
	pager := paging.NewPager(o.Paging, first, o.Options, slog.Default())
	if err := p.copyPages(ctx, pager, spool, o); err != nil {
		spool.Close()
		return addPagingHint(fmt.Sprintf("%s: page %d", p.Name, pager.PageCount), addCredentialsHint(err))
	}
	// The version of the first page says nothing of the others.
	p.ReplaceText(spool)
	p.Version, p.Encoding, p.IsPaged = "", "", true
	p.notef("joined %s", diag.Plural(pager.PageCount, "page"))
	joined := o.Options
	if pager.IsJSON() {
		joined.Format, joined.Records = "jsonl", ""
	}
	return p.openReader(ctx, &joined)
}

// copyPages writes the rows of p, which is the first page, and of the later pages to spool.
func (p *SourceRange) copyPages(ctx context.Context, pager *paging.Pager, spool *storage.Spooled, o *Options) error {
	var rowCount int64
	for object := &p.Object; ; {
		text, isComplete, err := readText(ctx, object, maxPageBytes)
		object.Close()
		if err == nil && !isComplete {
			err = fmt.Errorf("it is larger than %d MB; ask for smaller pages", maxPageBytes>>20)
		}
		if err != nil {
			pager.PageCount++
			return err
		}
		rows, err := pager.Advance(ctx, paging.Page{URL: object.Response.URL, Header: object.Response.Header, Text: text})
		if err != nil {
			return err
		}
		if text = strings.Join(rows, ""); spool.Size == 0 {
			text = pager.GetHeader() + text
		}
		if _, err := io.WriteString(spool, text); err != nil {
			return err
		}
		if rowCount += int64(len(rows)); o.Progress != nil {
			o.Progress(rowCount, spool.Size, 0)
		}
		if pager.Next == nil || o.Limit > 0 && rowCount > o.Limit {
			return nil
		}
		location := strings.ReplaceAll(pager.Next.String(), "!/", "%21/") // it is no archive's member
		object, err = storage.OpenObject(ctx, location, o.Encoding, storage.Options{IsContinuation: true})
		if status, ok := errors.AsType[*httpfs.StatusError](err); ok && pager.IsPastEnd(status.Code) {
			return nil
		} else if err != nil {
			pager.PageCount++
			return err
		}
	}
}

// readText returns the text of an object, and whether it has at most maxBytes.
func readText(ctx context.Context, object *storage.Object, maxBytes int64) (text string, isComplete bool, err error) {
	content, err := object.OpenText(ctx, 0, -1)
	if err != nil {
		return "", false, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, maxBytes+1))
	return mem.String(data), int64(len(data)) <= maxBytes, err
}

// addPagingHint puts name before err, which may be nil.
func addPagingHint(name string, err error) error {
	if next, ok := errors.AsType[*paging.NextPageError](err); ok {
		return fmt.Errorf("%s: %w\n   hint: add --paginate %s, as the API's documentation says; --paginate none reads only the first page", name, err, next.Rule)
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func addCredentialsHint(err error) error {
	if status, ok := errors.AsType[*httpfs.StatusError](err); ok && (status.Code == http.StatusUnauthorized || status.Code == http.StatusForbidden) {
		return fmt.Errorf("%w\n   hint: give credentials with --source-header or --source-oauth2-token-url; they go only to the source's scheme, host and port", err)
	}
	return err
}

// openReader detects the format of the Object.
func (p *SourceRange) openReader(ctx context.Context, o *format.Options) error {
	detected, reader, err := format.Open(ctx, &p.Object, o)
	if err != nil {
		return p.WrapError(err)
	}
	p.Format, p.Reader = detected.Name, reader
	return nil
}
