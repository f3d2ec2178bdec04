package elasticsearch

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"datastash/internal/base/retry"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

func (out *Output) newSender() *httpclient.Sender {
	sender := &httpclient.Sender{Retry: out.Retry, Parallel: out.countParallel(), Partition: out.partitionRows, Send: out.sendRows}
	if out.o.ID != nil {
		sender.OrderKey = func(row httpclient.Row) string { return extractDocumentID(row.Bytes()) }
	}
	return sender
}

// Write delivers the rows, or rejects them with the server's reason.
func (out *Output) Write(ctx context.Context, d *plugin.Delivery) error {
	return out.sender.Write(ctx, d)
}

// partitionRows puts each id's nth write into the nth stage. Within a stage, order
// does not matter.
func (out *Output) partitionRows(chunks []*plugin.Chunk) (stages [][][]httpclient.Row) {
	rowCount := 0
	for _, c := range chunks {
		rowCount += len(c.Rows)
	}
	stageRows := [][]httpclient.Row{make([]httpclient.Row, 0, rowCount)}
	writeCounts := map[string]int{}
	for _, c := range chunks {
		for i := range c.Rows {
			row, stage := httpclient.Row{Chunk: c, Index: i}, 0
			if out.o.ID != nil {
				id := extractDocumentID(row.Bytes())
				stage = writeCounts[id]
				writeCounts[id]++
			}
			if stage == len(stageRows) {
				stageRows = append(stageRows, nil)
			}
			stageRows[stage] = append(stageRows[stage], row)
		}
	}
	for _, rows := range stageRows {
		stages = append(stages, out.splitIntoRequests(rows))
	}
	return stages
}

func (out *Output) splitIntoRequests(rows []httpclient.Row) (requests [][]httpclient.Row) {
	start, byteCount := 0, 0
	for i, row := range rows {
		size := len(row.Bytes())
		if i > start && (i-start == out.o.BatchSize || byteCount+size > int(out.o.BatchBytes)) {
			requests, start, byteCount = append(requests, rows[start:i]), i, 0
		}
		byteCount += size
	}
	return append(requests, rows[start:])
}

// sendRows makes one bulk request.
func (out *Output) sendRows(ctx context.Context, rows []httpclient.Row) error {
	buffer := httpclient.NewBuffer()
	defer buffer.Free()
	reply, err := out.try(ctx, &httpclient.Request{Method: http.MethodPost, Header: out.bulkHeader, Body: out.buildBody(buffer, rows)}, out.bulkPath)
	if err != nil {
		return out.classifyRequestError(err)
	}
	results, err := parseResults(reply.Body, len(rows))
	if results == nil {
		return retry.Permanent(err)
	}
	itemErrors := make(httpclient.ItemErrors, len(results))
	for i, r := range results {
		itemErrors[i] = out.classifyResult(r)
	}
	return itemErrors
}

func (out *Output) buildBody(buffer *httpclient.Buffer, rows []httpclient.Row) []byte {
	for _, row := range rows {
		buffer.Data = append(buffer.Data, row.Bytes()...)
	}
	if out.level > 0 {
		return httpclient.Gzip(buffer.Data, out.level)
	}
	return buffer.Data
}

// result is what became of one item.
type result struct {
	Status int            `json:"status"`
	Error  jsontext.Value `json:"error"`
}

// cause is an error as the server reports it.
type cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	CausedBy *cause `json:"caused_by"`
}

// lenient reads reasons that quote a document cut in the middle of a character.
var lenient = jsontext.AllowInvalidUTF8(true)

// kind returns the type of the error.
func (r result) kind() string {
	var c cause
	_ = json.Unmarshal(r.Error, &c, lenient) // old servers give plain text
	return c.Type
}

func (r result) String() string {
	c := new(cause)
	if json.Unmarshal(r.Error, c, lenient) != nil {
		return fmt.Sprintf("%d %s", r.Status, r.Error)
	}
	var words []string
	for ; c != nil; c = c.CausedBy {
		words = append(words, c.Type, c.Reason)
	}
	return fmt.Sprintf("%d %s", r.Status, strings.Join(words, ": "))
}

// parseResults returns nil if all n items were written.
func parseResults(body []byte, n int) ([]result, error) {
	var reply struct {
		Errors *bool          `json:"errors"`
		Items  jsontext.Value `json:"items"`
	}
	if json.Unmarshal(body, &reply, lenient) != nil || reply.Errors == nil {
		return nil, errors.New("the answer is not that of a bulk API (check hosts and path)")
	}
	if !*reply.Errors {
		return nil, nil
	}
	var items []map[string]result
	var results []result
	if json.Unmarshal(reply.Items, &items, lenient) == nil {
		for _, byAction := range items {
			for _, r := range byAction {
				results = append(results, r)
			}
		}
	}
	if len(results) != n {
		return nil, fmt.Errorf("the server reported on %d of %d documents", len(results), n)
	}
	return results, nil
}
