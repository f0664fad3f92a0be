package natsqueue

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"sless/internal/backend/queue"
)

// NATS answers "no message found" to any read that fails, such as one for which it cannot open a file.
// So the reads in this file return ErrNotFound only if the stream's index, which is in memory, agrees.

var errUnreadable = errors.New("NATS has the record, but cannot read it")

// last returns the newest record whose subject matches.
func (s *session) last(ctx context.Context, table queue.Table, subject string) (queue.Record, error) {
	for range 3 { // the record may have been written just after a read
		r, err := recordOf(s.streams[table].GetLastMsgForSubject(ctx, subject))
		if !errors.Is(err, queue.ErrNotFound) {
			return r, err
		}
		indexed, err := s.isIndexed(ctx, table, subject)
		if err != nil {
			return queue.Record{}, err
		}
		if !indexed {
			return queue.Record{}, queue.ErrNotFound
		}
	}
	return queue.Record{}, errUnreadable
}

// next returns the first record whose subject matches and whose version is above the given one.
func (s *session) next(ctx context.Context, table queue.Table, subject string, after uint64) (queue.Record, error) {
	for seen := uint64(0); ; {
		r, err := recordOf(s.streams[table].GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject)))
		if !errors.Is(err, queue.ErrNotFound) {
			return r, err
		}
		newest, err := s.last(ctx, table, subject)
		switch {
		case err != nil:
			return queue.Record{}, err
		case newest.Version <= after:
			return queue.Record{}, queue.ErrNotFound
		case newest.Version == seen: // it was there before and after the read
			return queue.Record{}, errUnreadable
		}
		seen = newest.Version
	}
}

// isIndexed does not use the Info method of the shared stream, which is not safe for concurrent use.
func (s *session) isIndexed(ctx context.Context, table queue.Table, subject string) (bool, error) {
	request, _ := json.Marshal(map[string]string{"subjects_filter": subject}) // text always encodes
	name := s.streams[table].CachedInfo().Config.Name
	reply, err := s.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.INFO."+name, request)
	if err != nil {
		return false, err
	}
	var info struct {
		Error *jetstream.APIError
		State struct{ Subjects map[string]uint64 }
	}
	if err := json.Unmarshal(reply.Data, &info); err != nil {
		return false, err
	}
	if info.Error != nil {
		return false, info.Error
	}
	return len(info.State.Subjects) > 0, nil
}
