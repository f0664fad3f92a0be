package restapi

import (
	"errors"

	v1 "sless/api/v1"
	"sless/internal/backend/store"
	"sless/internal/front/problem"
)

// checkZone refuses a record whose zone is full. before is nil for a new object.
// It uses the count in the zone's status, which may lag. The controller fails any record that slips through.
func (s *server) checkZone(r *request, obj, before v1.Object) error {
	record, ok := obj.(*v1.DNSRecord)
	if !ok || before != nil && before.(*v1.DNSRecord).Spec.Zone == record.Spec.Zone {
		return nil
	}
	zone, err := s.Store.Get(r.Context(), record.ZoneKey())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err == nil && zone.(*v1.DNSZone).Status.Records >= v1.MaxZoneRecords {
		return problem.New(v1.ReasonInvalid, "%s: %s is full: the limit is %d records", record.ObjectKey(), record.ZoneKey(), v1.MaxZoneRecords)
	}
	return err
}
