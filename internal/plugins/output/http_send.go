package output

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

// httpReservedRows is httpclient.Sender.ReservedRequests for requests of one row. A batch
// needs only one more, since its own halves serve as probes.
const httpReservedRows = 3

func (h *httpOutput) newSender(initialRejectLimit int) *httpclient.Sender {
	sender := &httpclient.Sender{
		Retry: h.Retry, Parallel: h.ParallelTo(h.target), ReservedRequests: httpReservedRows,
		Partition: h.partitionRows, Send: h.sendRows, OrderKey: h.getOrderKey,
		InitialRejectLimit: initialRejectLimit,
	}
	if h.maxRows > 1 {
		sender.ReservedRequests = 1
	}
	if h.target.HostVaries() {
		sender.Host = h.getHost
	}
	return sender
}

func (h *httpOutput) Write(ctx context.Context, d *plugin.Delivery) error {
	err := h.sender.Write(ctx, d)
	if h.responses != nil {
		return cmp.Or(err, h.responses.Sync())
	}
	return err
}

// getOrderKey returns the URL of the resource that a row replaces, if any.
func (h *httpOutput) getOrderKey(row httpclient.Row) string {
	if httpclient.Replaces(h.method) {
		return h.target.URL(row.Route())
	}
	return ""
}

func (h *httpOutput) getHost(row httpclient.Row) string {
	u, err := httpclient.ParseURL(h.target.URL(row.Route()))
	if err != nil {
		return ""
	}
	return u.Host
}

// partitionRows returns one stage. The rows of a request share a chunk and a route,
// so the same requests are built again after a crash.
func (h *httpOutput) partitionRows(chunks []*plugin.Chunk) [][][]httpclient.Row {
	var requests [][]httpclient.Row
	for _, c := range chunks {
		if h.batched {
			requests = h.appendBatches(requests, c)
		} else {
			requests = slices.AppendSeq(requests, slices.Chunk(httpclient.ListRows(c), 1))
		}
	}
	return [][][]httpclient.Row{requests}
}

func (h *httpOutput) appendBatches(requests [][]httpclient.Row, c *plugin.Chunk) [][]httpclient.Row {
	type openBatch struct{ index, byteCount int }
	// Where writes to one URL keep their order, a row may join only the URL's latest
	// batch, whatever its headers.
	openBatches := map[string]*openBatch{}
	for i := range c.Rows {
		row := httpclient.Row{Chunk: c, Index: i}
		group, size := cmp.Or(h.getOrderKey(row), row.Route()), len(row.Bytes())
		b := openBatches[group]
		if b == nil || requests[b.index][0].Route() != row.Route() || len(requests[b.index]) == h.maxRows || b.byteCount+size >= h.maxBytes {
			b = &openBatch{index: len(requests)}
			openBatches[group], requests = b, append(requests, nil)
		}
		requests[b.index] = append(requests[b.index], row)
		b.byteCount += size
	}
	return requests
}

func (h *httpOutput) sendRows(ctx context.Context, rows []httpclient.Row) error {
	request := h.target.Request(h.method, rows[0].Route())
	request.Key, request.StatusOnly = httpclient.BuildIdempotencyKey(rows), h.resultRule == nil && h.responses == nil
	buffer := httpclient.NewBuffer()
	defer buffer.Free()
	if h.method != http.MethodHead {
		request.Body = h.buildBody(buffer, rows)
	}
	reply, err := h.SendOnce(ctx, &request)
	if err != nil || request.StatusOnly {
		return err
	}
	var results []event.Value
	if h.resultRule != nil && reply.OK() {
		results, err = h.ReadResults(h.resultRule, &request, reply, len(rows))
	}
	if h.responses != nil {
		itemErrors, _ := err.(httpclient.ItemErrors)
		h.responses.RecordResponse(rows, reply, results, itemErrors, h.NewRedactor(&request))
		if errWrite := h.responses.Err(); errWrite != nil {
			return retry.Permanent(errWrite)
		}
	}
	return err
}

func (h *httpOutput) buildBody(buffer *httpclient.Buffer, rows []httpclient.Row) []byte {
	body := slices.Grow(buffer.Data, 1) // an empty body is not nil
	body = append(body, h.prefix...)
	for _, row := range rows {
		body = append(body, row.Bytes()...)
	}
	if h.array {
		body = body[:len(body)-len(h.separator)]
	}
	body = append(body, h.suffix...)
	buffer.Data = body
	if h.compress {
		return httpclient.Gzip(body, 1)
	}
	return body
}
