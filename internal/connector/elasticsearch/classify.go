package elasticsearch

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/connector/httpclient"
)

// outageTypes are transient errors of a shard or node. Only some documents may get
// one, yet none of them causes it.
var outageTypes = []string{
	"unavailable_shards_exception", "no_shard_available_action_exception", "shard_not_found_exception",
	"node_not_connected_exception", "node_disconnected_exception", "node_closed_exception", "connect_transport_exception",
	"master_not_discovered_exception", "cluster_manager_not_discovered_exception", "process_cluster_event_timeout_exception",
	"circuit_breaking_exception", "i_o_exception", "translog_exception",
}

// ambiguousTypes are permanent errors that a document, an index or a pipeline may cause.
var ambiguousTypes = []string{
	"illegal_argument_exception", "illegal_state_exception", "validation_exception", "action_request_validation_exception",
	"routing_missing_exception", "resource_not_found_exception", "index_not_found_exception", "index_closed_exception",
	"index_creation_exception", "type_missing_exception", "fail_processor_exception", "script_exception",
}

// indexErrorTypes are errors that every document for the index gets.
var indexErrorTypes = []string{"index_not_found_exception", "index_closed_exception", "invalid_index_name_exception"}

// classifyResult returns nil if the item needs no further request.
func (out *Output) classifyResult(r result) *httpclient.Error {
	isDeleted := r.Status == http.StatusNotFound && r.Error == nil
	// Only this row has its stable id, so an earlier try wrote it.
	isRepeat := r.Status == http.StatusConflict && out.o.ID == nil && out.o.StableIDs
	if r.Status/100 == 2 || isDeleted || isRepeat {
		return nil
	}
	failure := &httpclient.Error{Status: r.Status, Message: r.String(), Class: httpclient.RowError, Permanent: true}
	errorType := r.kind()
	switch hint := out.findDestinationHint(failure.Message, errorType); {
	case slices.Contains(out.o.AsideCodes, r.Status), slices.Contains(out.o.AsideTypes, errorType):
	case hint != "":
		failure.Class, failure.Message = httpclient.DestinationError, failure.Message+" ("+hint+")"
	case r.Status == http.StatusUnauthorized:
		failure.Class, failure.Message = httpclient.DestinationError, failure.Message+" ("+httpclient.CredentialsHint+")"
	case errorType == "cluster_block_exception" && r.Status == http.StatusForbidden && !out.hasStaticIndex():
		// One read-only index among many, as lifecycle management leaves them.
		failure.Class, failure.Permanent = httpclient.AvailabilityError, false
	case r.Status == http.StatusTooManyRequests, errorType == "cluster_block_exception", slices.Contains(outageTypes, errorType):
		failure.Class, failure.Permanent = httpclient.DestinationError, false
	case r.Status == http.StatusForbidden:
		failure.Class, failure.Message = httpclient.AmbiguousError, failure.Message+" ("+httpclient.CredentialsHint+")"
	case slices.Contains(ambiguousTypes, errorType):
		failure.Class = httpclient.AmbiguousError
	case r.Status >= http.StatusBadGateway:
		failure.Class, failure.Permanent = httpclient.AvailabilityError, false
	case r.Status >= http.StatusInternalServerError:
		failure.Class, failure.Permanent = httpclient.AmbiguousError, false
	}
	return failure
}

// classifyRequestError keeps a bulk request from being bisected for an error of the
// destination, which old servers report for the whole request.
func (out *Output) classifyRequestError(err error) error {
	failure, ok := errors.AsType[*httpclient.Error](err)
	if !ok || failure.Class != httpclient.RowError {
		return err
	}
	hint := out.findDestinationHint(failure.Message, "")
	if hint != "" {
		failure.Class, failure.Message = httpclient.DestinationError, failure.Message+" ("+hint+")"
	}
	return err
}

// findDestinationHint returns the remedy for an error that no document can avoid, or
// an empty string. The servers give most of these the type illegal_argument_exception,
// so the message identifies them.
func (out *Output) findDestinationHint(message, errorType string) string {
	switch {
	case strings.Contains(errorType, "parsing"): // the message quotes the document
		return ""
	case strings.Contains(message, "this action would add [") && strings.Contains(message, "shards"):
		return "delete indexes or raise cluster.max_shards_per_node"
	case strings.Contains(message, "no write index is defined for alias") && out.hasStaticIndex():
		return "set is_write_index on one index of the alias"
	case strings.Contains(message, "pipeline with id [") && strings.Contains(message, "] does not exist") && isStatic(out.o.Pipeline):
		return "check pipeline, or create it"
	case slices.Contains(indexErrorTypes, errorType) && out.hasStaticIndex():
		return "check index, or create or open it"
	}
	return ""
}

func (out *Output) hasStaticIndex() bool { return !out.stream && isStatic(out.index) }

func isStatic(t *event.Template) bool { return t != nil && t.Static() }
