package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type partitionKey struct {
	topic     string
	partition int32
}

// backlog has the end offset of each assigned partition that is not yet read up to it.
type backlog struct {
	mutex      sync.Mutex
	endOffsets map[partitionKey]int64
	// isAssigned is false before the first assignment, and during a rebalance.
	isAssigned bool
}

func (b *backlog) addPartitions(assigned map[string][]int32) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.endOffsets == nil {
		b.endOffsets = map[partitionKey]int64{}
	}
	for topic, partitions := range assigned {
		for _, partition := range partitions {
			b.endOffsets[partitionKey{topic, partition}] = math.MaxInt64
		}
	}
	b.isAssigned = true
}

func (b *backlog) removePartitions(revoked map[string][]int32) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	maps.DeleteFunc(b.endOffsets, func(key partitionKey, _ int64) bool { return slices.Contains(revoked[key.topic], key.partition) })
	b.isAssigned = false
}

func (b *backlog) setEndOffset(key partitionKey, endOffset int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.endOffsets[key] = endOffset
}

func (b *backlog) advance(key partitionKey, nextOffset int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if nextOffset >= b.endOffsets[key] {
		delete(b.endOffsets, key)
	}
}

func (b *backlog) isEmpty() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.isAssigned && len(b.endOffsets) == 0
}

// resolveOffsets applies auto_offset_reset to newly assigned partitions, and commits the
// result. Otherwise, with latest, the next run would skip what arrives before a first commit.
func (c *Consumer) resolveOffsets(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	if len(offsets) == 0 {
		return offsets, nil
	}
	admin, topics := kadm.NewClient(c.client), slices.Collect(maps.Keys(offsets))
	starts, errStarts := admin.ListStartOffsets(ctx, topics...)
	ends, errEnds := admin.ListEndOffsets(ctx, topics...)
	readableEnds := ends
	if errEnds == nil && c.options.IsolationLevel == "read_committed" {
		readableEnds, errEnds = admin.ListCommittedOffsets(ctx, topics...)
	}
	if err := cmp.Or(errStarts, errEnds); err != nil {
		return nil, err
	}
	resets, positions := map[string]map[int32]kgo.EpochOffset{}, map[partitionKey]int64{}
	for topic, partitions := range offsets {
		for partition, offset := range partitions {
			start, hasStart := starts.Lookup(topic, partition)
			end, hasEnd := ends.Lookup(topic, partition)
			readableEnd, hasReadableEnd := readableEnds.Lookup(topic, partition)
			if !hasStart || !hasEnd || !hasReadableEnd || cmp.Or(start.Err, end.Err, readableEnd.Err) != nil {
				return nil, fmt.Errorf("the offsets of partition %d of %q are unavailable", partition, topic)
			}
			key, position := partitionKey{topic, partition}, offset.EpochOffset().Offset
			if position < start.Offset || position > end.Offset {
				var err error
				if position, err = c.resetOffset(key, position, start.Offset, readableEnd.Offset); err != nil {
					c.fail(err)
					return nil, err
				}
				if resets[topic] == nil {
					resets[topic] = map[int32]kgo.EpochOffset{}
				}
				resets[topic][partition] = kgo.EpochOffset{Epoch: -1, Offset: position}
				partitions[partition] = kgo.NewOffset().At(position)
			}
			c.backlog.setEndOffset(key, readableEnd.Offset)
			positions[key] = position
		}
	}
	var errCommit error
	c.client.CommitOffsetsSync(ctx, resets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, _ *kmsg.OffsetCommitResponse, err error) {
		errCommit = err
	})
	if errCommit != nil {
		return nil, errCommit
	}
	for key, position := range positions {
		c.backlog.advance(key, position)
	}
	return offsets, nil
}

// resetOffset returns where to read a partition whose committed offset is negative, for none, or out of range.
func (c *Consumer) resetOffset(key partitionKey, committed, start, end int64) (int64, error) {
	subject := fmt.Sprintf("the group %q has no valid offset for partition %d of the Kafka topic %q", c.options.GroupID, key.partition, key.topic)
	if c.options.OffsetReset == "none" {
		return 0, fmt.Errorf("%s; set auto_offset_reset to earliest or latest", subject)
	}
	if committed >= 0 {
		c.env.Log.Warn(fmt.Sprintf("%s: %d is outside %d to %d, so auto_offset_reset applies", subject, committed, start, end))
	}
	if c.options.OffsetReset == "earliest" {
		return start, nil
	}
	return end, nil
}
