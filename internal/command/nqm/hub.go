package nqm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/httpclient"
	"datastash/internal/engine/pipeline"
	"datastash/plugin"
)

// status500Timeout is how long a 500 is retried before its request is bisected. It is
// short because a hub also answers 500 to an invalid row.
const status500Timeout = 5 * time.Second

// Hub is the output that sends a job's rows to its hub, one request at a time.
type Hub struct {
	job      *Job
	document *document
	client   *httpclient.Client
	sender   *httpclient.Sender
	log      *slog.Logger
	token    string
	created  bool
	settled  settlement
	// accepted holds the rows that the hub has accepted, until their Write ends.
	accepted map[httpclient.Row]bool
}

// Plan returns the plan that sends the rows to the config's hub.
func (j *Job) Plan(settings pipeline.Settings) (*pipeline.Plan, *Hub, error) {
	d, err := j.document()
	if err != nil {
		return nil, nil, err
	}
	h := &Hub{job: j, document: d, accepted: map[httpclient.Row]bool{}}
	settings.ID = cmp.Or(settings.ID, "import")
	plan := pipeline.New(settings)
	plan.AddInput("import", func(*plugin.Env) (plugin.Input, error) { return &input{j, h}, nil })
	plan.AddOutput("hub", func(env *plugin.Env) (_ plugin.Output, err error) {
		if h.client, err = httpclient.New(env, httpclient.Defaults()); err != nil {
			return nil, err
		}
		h.log = env.Log
		h.sender = &httpclient.Sender{
			Retry: h.client.Retry, Parallel: 1, Status500Timeout: status500Timeout,
			Partition: h.partitionRows, Send: h.sendRows, OrderKey: httpclient.Row.Route,
		}
		return h, nil
	})
	return plan, h, plan.Err()
}

// Resumption tells how to go on after a run that ended early. It is empty if
// the same command will do.
func (h *Hub) Resumption() string {
	flags := ""
	if h.settled.last > 0 {
		flags = fmt.Sprintf(" --startLine %d", h.settled.last)
	}
	if h.created {
		flags += " --targetDataset " + h.job.dataset
	}
	if flags == "" {
		return ""
	}
	return "to go on from there with the same source, add" + flags
}

// Traits implements plugin.OutputTraits.
func (h *Hub) Traits() plugin.OutputTraits {
	return plugin.OutputTraits{BatchRows: max(h.job.bulkCount, blockRows), Parallel: 1}
}

// Encoder implements plugin.Output.
func (h *Hub) Encoder() plugin.Encoder { return h.document }

// Open signs in, and creates the dataset if there is none.
func (h *Hub) Open(ctx context.Context) error {
	if err := h.signIn(ctx); err != nil || h.job.dataset != "" {
		return err
	}
	return h.createDataset(ctx)
}

// Close closes the connection.
func (h *Hub) Close() error { return h.client.Close() }

// Write implements plugin.Output.
func (h *Hub) Write(ctx context.Context, d *plugin.Delivery) error {
	err := h.sender.Write(ctx, d)
	h.acknowledgeResolvedPrefix(d.Chunks)
	if err != nil {
		// A run that starts from Resumption does not read the rejected rows again.
		return errors.Join(err, d.SaveRefusals())
	}
	return nil
}

// acknowledgeResolvedPrefix advances Resumption to the first row that is neither accepted nor rejected.
func (h *Hub) acknowledgeResolvedPrefix(chunks []*plugin.Chunk) {
	for _, c := range chunks {
		for _, row := range httpclient.ListRows(c) {
			if !h.accepted[row] && c.Rows[row.Index].Refusal == "" {
				return
			}
			delete(h.accepted, row)
			h.settled.settle(c.Rows[row.Index].Offset)
		}
	}
}

func (h *Hub) partitionRows(chunks []*plugin.Chunk) [][][]httpclient.Row {
	var requests [][]httpclient.Row
	for _, c := range chunks {
		requests = slices.AppendSeq(requests, slices.Chunk(httpclient.ListRows(c), h.job.bulkCount))
	}
	return [][][]httpclient.Row{requests}
}

func (h *Hub) sendRows(ctx context.Context, rows []httpclient.Row) error {
	reply, err := h.tryCommand(ctx, h.path(), h.buildBody(rows), httpclient.BuildIdempotencyKey(rows))
	if err == nil {
		for _, row := range rows {
			h.accepted[row] = true
		}
	}
	failure, ok := errors.AsType[*httpclient.Error](err)
	if ok && len(rows) > 1 && !h.job.upsert && reply.partial() {
		// Another request would insert the accepted rows twice.
		return retry.Permanent(&httpclient.Error{
			Status: failure.Status, Class: httpclient.RowError, Permanent: true, AllRows: true,
			Message: "the hub took only some rows of the request, perhaps this one: " + failure.Message,
		})
	}
	return err
}

func (h *Hub) path() string {
	j, path := h.job, "/command/dataset/data/"
	if j.generation == third {
		path = "/commandSync/dataset/data/"
	}
	if j.upsert {
		path += "upsert"
	} else {
		path += "create"
	}
	if j.bulk {
		path += "Many"
	}
	return path
}

func (h *Hub) buildBody(rows []httpclient.Row) []byte {
	if !h.job.bulk {
		return append(event.AppendJSONString(slices.Concat(rows[0].Bytes(), []byte(`"datasetId":`)), h.job.dataset), '}')
	}
	body := append(event.AppendJSONString([]byte(`{"datasetId":`), h.job.dataset), `,"payload":[`...)
	for _, row := range rows {
		body = append(closeWith(append(body, row.Bytes()...), '}'), ',')
	}
	return append(closeWith(body, ']'), '}')
}

// reply is what a hub's answers may hold.
type reply struct {
	Token    string          `json:"access_token"`
	Error    json.RawMessage `json:"error"`
	Response struct {
		ID string `json:"id"`
	} `json:"response"`
	Result struct {
		Errors json.RawMessage `json:"errors"`
	} `json:"result"`
}

// partial reports whether the hub carried out a request, except for some rows.
func (r *reply) partial() bool { return saysSomething(r.Result.Errors) }

func saysSomething(value json.RawMessage) bool {
	value = bytes.Trim(value, "[]{}\" \t\r\n")
	return !slices.Contains([]string{"", "null", "false", "0"}, string(value))
}

// sendCommand is tryCommand with retries.
func (h *Hub) sendCommand(ctx context.Context, path string, body []byte, key string) (answer reply, err error) {
	err = h.client.Retry.Do(ctx, func() error {
		answer, err = h.tryCommand(ctx, path, body, key)
		return err
	})
	return answer, err
}

// tryCommand is tryPost with the token, which is renewed if it has expired.
func (h *Hub) tryCommand(ctx context.Context, path string, body []byte, key string) (reply, error) {
	for renewed := false; ; renewed = true {
		authorization := ""
		if h.token != "" {
			authorization = "Bearer " + h.token
		}
		answer, err := h.tryPost(ctx, path, authorization, body, key)
		if failure, ok := errors.AsType[*httpclient.Error](err); !ok || failure.Status != http.StatusUnauthorized || renewed || h.token == "" {
			return answer, err
		}
		if err := h.signIn(ctx); err != nil {
			return reply{}, retry.Permanent(err)
		}
	}
}

// tryPost makes one request. A response that names an error is a failure, whatever its status.
func (h *Hub) tryPost(ctx context.Context, path, authorization string, body []byte, key string) (answer reply, err error) {
	request := &httpclient.Request{
		Method: http.MethodPost, URL: h.job.host + path, Body: body, Key: key,
		Header: http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}},
	}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := h.client.SendOnce(ctx, request)
	if response != nil {
		_ = json.Unmarshal(response.Body, &answer) // the early hubs need not answer in JSON
	}
	if err == nil && (saysSomething(answer.Error) || answer.partial()) {
		err = retry.Permanent(h.client.NewStatusError(request, response))
	}
	return answer, err
}

// signIn sends the credentials as they are written: these hubs take no base64.
func (h *Hub) signIn(ctx context.Context) error {
	if h.job.credentials == "" {
		return nil
	}
	var answer reply
	err := h.client.Retry.Do(ctx, func() (err error) {
		answer, err = h.tryPost(ctx, "/token", "Basic "+h.job.credentials, []byte(`{"grant_type":"client_credentials"}`), "")
		return err
	})
	if err == nil && answer.Token == "" {
		err = errors.New("its answer has no access_token")
	}
	if err != nil {
		return fmt.Errorf("cannot sign in to the hub: %v", err) // not wrapped, since no row is at fault
	}
	h.token = answer.Token
	return nil
}
