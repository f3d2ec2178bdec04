package input

import (
	"context"
	"fmt"
	"iter"

	"datastash/internal/base/mem"
	"datastash/internal/connector/httpclient"
	"datastash/internal/connector/paging"
	"datastash/internal/format"
)

// fetchPages yields each of firstPages and its later pages, except for those without rows.
func (p *poller) fetchPages(ctx context.Context, firstPages []pollerResult) iter.Seq[pollerResult] {
	return func(yield func(pollerResult) bool) {
		for _, poll := range firstPages {
			if !p.yieldPages(ctx, poll, yield) {
				return
			}
		}
	}
}

func (p *poller) yieldPages(ctx context.Context, poll pollerResult, yield func(pollerResult) bool) bool {
	if p.paging.IsDisabled() || poll.reply == nil {
		return yield(poll)
	}
	first, _ := httpclient.ParseURL(poll.URL) // it has been requested
	pager := paging.NewPager(p.paging, first, format.Options{Records: p.records}, p.env.Log)
	for poll.reply != nil && poll.err == nil {
		text, err := poll.reply.Text()
		var rows []string
		if err == nil {
			rows, err = pager.Advance(ctx, paging.Page{URL: poll.reply.URL, Header: poll.reply.Header, Text: mem.String(text)})
		}
		if err != nil {
			poll.err = fmt.Errorf("%s: page %d: %w", poll.shown, pager.PageCount, err)
			break
		}
		if len(rows) > 0 && !yield(poll) {
			return false
		}
		if pager.Next == nil {
			return true
		}
		poll = p.fetch(ctx, poll.pollerRequest, poll.WithLink(pager.Next))
	}
	return poll.reply != nil && pager.IsPastEnd(poll.reply.Status) || yield(poll)
}
