package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	v1 "sless/api/v1"
	"sless/client"
	"sless/internal/lib/textfile"
	"sless/internal/spec/admit"
	"sless/internal/spec/dnsname"
	"sless/internal/spec/dnsplan"
	"sless/internal/spec/zonefile"
)

const (
	// importWorkers is how many records are written at a time. The server syncs those together.
	importWorkers = 32
	// recordsPerWait is for how many records a large import waits by asking for one.
	recordsPerWait = 100
)

// dnsImport is one run of dns import.
type dnsImport struct {
	*remote
	zoneName, serverName, domain string
	strict, dryRun               bool

	stored dnsObjects
	// parents are the server and the zone, if they must be created.
	parents []v1.Object
	zone    *v1.DNSZone
	// records are the file's records, and changed has the indexes of those that must be written.
	records []v1.Object
	changed []int
	created int
	// dropped and unsupported count the entries that are not imported, by their zonefile.Effect.
	dropped, unsupported int
}

func newDNSImport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Make records from a BIND zone file or a hosts file", Args: arguments(1, 1),
		Long: "Make or update a record for each name and type in a BIND zone file or a hosts file, or in standard input for -. " +
			"The zone and its server are made if they are missing, and no record is deleted. " +
			"Entries that cannot be imported are listed on standard error, and the rest are written. " +
			"The command then fails, unless those entries are all of types that sless does not serve.",
	}
	i, output, wait := &dnsImport{remote: newRemote(cmd)}, newFormat(cmd), newWaiting(cmd)
	cmd.ValidArgsFunction = nil
	cmd.Flags().StringVar(&i.zoneName, "zone", "",
		"the `name` of the zone (default: the one that has the domain, or else a name made from that)")
	cmd.Flags().StringVar(&i.domain, "domain", "", "the `domain`, if neither the zone nor the file has one")
	cmd.Flags().StringVar(&i.serverName, "server", "", "the `name` of a new zone's server (default: the namespace's only one, or else default)")
	cmd.Flags().BoolVar(&i.strict, "strict", false, "write nothing, and fail, if anything cannot be imported")
	cmd.Flags().BoolVar(&i.dryRun, "dry-run", false, "only say what would be written")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), commentary(output, cmd.OutOrStdout(), cmd.ErrOrStderr())
		if err := i.prepare(cmd, args[0]); err != nil {
			return err
		}
		summary := fmt.Sprintf("%s: %d records created, %d changed, %d unchanged; %d entries not imported",
			i.zone.ObjectKey(), i.created, len(i.changed)-i.created, len(i.records)-len(i.changed), i.dropped+i.unsupported)
		var err error
		if i.dryRun {
			fmt.Fprintln(out, summary, "(a dry run)")
		} else {
			err = i.write(ctx, out)
		}
		if !i.dryRun && err == nil {
			fmt.Fprintln(out, summary)
			err = i.await(ctx, wait, cmd.ErrOrStderr())
		}
		if err == nil {
			err = i.incomplete(args[0])
		}
		if *output != "" {
			err = errors.Join(err, output.printList(cmd.OutOrStdout(), append(i.parents, i.records...)))
		}
		return err
	}
	return cmd
}

// incomplete returns an error if the zone lacks an entry of the file that sless could serve.
func (i *dnsImport) incomplete(path string) error {
	if i.dropped == 0 {
		return nil
	}
	outcome := fmt.Sprintf("The zone has the file's other %d records", len(i.records))
	if i.dryRun {
		outcome = "Nothing was written in this dry run"
	}
	return fmt.Errorf("%s: %d of the entries listed above are invalid or in conflict, and were left out. %s. "+
		"Correct or remove those entries, and import the file again", inputName(path), i.dropped, outcome)
}

// prepare works out what is to be written, and lists the entries that cannot be.
func (i *dnsImport) prepare(cmd *cobra.Command, path string) error {
	file, err := i.read(cmd, path)
	if err != nil {
		return err
	}
	if err := i.findZone(file); err != nil {
		return err
	}
	if err := i.dropConflicts(file); err != nil {
		return err
	}
	for _, remark := range file.Remarks {
		label := "not imported"
		switch remark.Effect {
		case zonefile.Noted:
			label = "note"
		case zonefile.Unsupported:
			i.unsupported++
		case zonefile.Dropped:
			i.dropped++
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s:%d: %s: %s\n", path, remark.Line, label, oneLine(remark.Text, 400))
	}
	if left := i.dropped + i.unsupported; left > 0 && (i.strict || len(file.Records) == 0) {
		return fmt.Errorf("%s: nothing was written, since %d entries cannot be imported", path, left)
	}
	return nil
}

// read loads the namespace's DNS objects and parses the file.
func (i *dnsImport) read(cmd *cobra.Command, path string) (*zonefile.File, error) {
	data, err := readInput(cmd, path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", inputName(path), err)
	}
	i.stored, err = i.readDNS(cmd.Context())
	if err != nil {
		return nil, err
	}
	i.zone = i.stored.zone(i.zoneName, "")
	if i.zone != nil {
		if i.domain != "" && !sameDomain(i.domain, i.zone.Spec.Domain) {
			return nil, fmt.Errorf("%s has the domain %s: leave --domain out, or name another zone", i.zone.ObjectKey(), i.zone.Spec.Domain)
		}
		i.domain = i.zone.Spec.Domain
	}
	file, err := zonefile.Read(text, i.domain)
	switch {
	case errors.Is(err, zonefile.ErrNoDomain):
		return nil, fmt.Errorf("%s: %w: give it with --domain, or name an existing zone with --zone", path, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case len(file.Records)+len(file.Remarks) == 0:
		return nil, fmt.Errorf("%s holds no entries: check that it is the file that you meant", path)
	}
	return file, nil
}

// findZone declares the zone and its server if they are missing.
func (i *dnsImport) findZone(file *zonefile.File) error {
	if i.zoneName == "" {
		with := slices.DeleteFunc(slices.Clone(i.stored.zones), func(z *v1.DNSZone) bool {
			return !sameDomain(z.Spec.Domain, file.Domain) || i.serverName != "" && z.Spec.Server != i.serverName
		})
		i.zoneName = admit.Label(file.Domain)
		if len(with) == 1 {
			i.zone = with[0]
		} else if len(with) > 1 || i.stored.zone(i.zoneName, "") != nil {
			return fmt.Errorf("it is not clear which zone is meant for %s: name it, or a new one, with --zone", file.Domain)
		}
	}
	if i.zone != nil {
		return i.checkServer(i.zone.Spec.Server)
	}
	if i.serverName == "" && len(i.stored.servers) > 1 {
		return fmt.Errorf("the namespace %s has several DNS servers: name the new zone's with --server", i.Namespace())
	} else if i.serverName == "" && len(i.stored.servers) == 1 {
		i.serverName = i.stored.servers[0].Name
	}
	i.zone = v1.Key{Kind: v1.KindDNSZone, Namespace: i.Namespace(), Name: i.zoneName}.New().(*v1.DNSZone)
	i.zone.Spec = v1.DNSZoneSpec{Server: cmp.Or(i.serverName, "default"), Domain: strings.TrimSuffix(file.Domain, "."), TTL: file.TTL}
	if i.checkServer(i.zone.Spec.Server) != nil {
		i.parents = append(i.parents, i.zone.ServerKey().New())
	}
	i.parents = append(i.parents, i.zone)
	return admit.Object(i.zone)
}

func (i *dnsImport) checkServer(name string) error {
	if !slices.ContainsFunc(i.stored.servers, func(s *v1.DNSServer) bool { return s.Name == name }) {
		return fmt.Errorf("%s needs %s, which does not exist: create it first", i.zone.ObjectKey(), i.zone.ServerKey())
	}
	return nil
}

// compare gives the file's values to the record that holds their name and type, if there is one.
func (i *dnsImport) compare(file *zonefile.File) error {
	i.records, i.changed, i.created = nil, nil, 0
	holders, count := map[[2]string]*v1.DNSRecord{}, 0
	for _, r := range i.stored.records {
		if r.Spec.Zone != i.zone.Name {
			continue
		}
		owner, _ := dnsname.Owner(r.Spec.Host, file.Domain) // an invalid host matches nothing
		if key := [2]string{owner, strings.ToUpper(r.Spec.Type)}; holders[key] == nil || r.Status.Phase == v1.Ready {
			holders[key] = r
		}
		count++
	}
	for n, entry := range file.Records {
		entry.Zone = i.zone.Name
		if entry.TTL != nil && *entry.TTL == *i.zone.Spec.TTL {
			entry.TTL = nil
		}
		r := holders[[2]string{entry.Owner, entry.Type}]
		if r == nil {
			r = v1.Key{Kind: v1.KindDNSRecord, Namespace: i.Namespace(), Name: recordName(entry.DNSRecordSpec)}.New().(*v1.DNSRecord)
			i.created++
		}
		if r.UID == "" || !sameAnswer(r.Spec, entry.DNSRecordSpec, i.zone) {
			r = r.DeepCopy() // the stored record stays in force if this one is dropped
			r.Spec, r.ResourceVersion, i.changed = entry.DNSRecordSpec, "", append(i.changed, n)
		}
		i.records = append(i.records, r)
	}
	if count+i.created > v1.MaxZoneRecords {
		return fmt.Errorf("%s would have %d records: the limit is %d", i.zone.ObjectKey(), count+i.created, v1.MaxZoneRecords)
	}
	return nil
}

// sameAnswer ignores differences of spelling, so that importing an export changes nothing.
func sameAnswer(a, b v1.DNSRecordSpec, zone *v1.DNSZone) bool {
	domain, _ := dnsname.Domain(zone.Spec.Domain) // the file has been read with it
	x, errX := dnsplan.ParseSet(&a, domain, uint32(*zone.Spec.TTL))
	y, errY := dnsplan.ParseSet(&b, domain, uint32(*zone.Spec.TTL))
	return errX == nil && errY == nil && x.String() == y.String()
}

// recordName ends in a hash, because two hosts can differ only in characters that an object's name cannot have.
func recordName(spec v1.DNSRecordSpec) string {
	readable := admit.Label(fmt.Sprintf("%.40s %s", cmp.Or(admit.Label(spec.Host), spec.Zone), spec.Type))
	return fmt.Sprintf("%s-%.6x", readable, sha256.Sum256([]byte(spec.Zone+" "+spec.Host+" "+spec.Type)))
}

func (i *dnsImport) write(ctx context.Context, out io.Writer) error {
	for _, obj := range i.parents {
		if _, err := i.Create(ctx, obj); err != nil {
			return err
		}
		fmt.Fprintln(out, obj.ObjectKey(), "created")
	}
	writing, ctx := errgroup.WithContext(ctx)
	writing.SetLimit(importWorkers)
	for _, n := range i.changed {
		writing.Go(func() error {
			stored, err := i.store(ctx, i.records[n])
			if err != nil {
				return fmt.Errorf("%w. Other records may have been written: import the file again to finish", err)
			}
			i.records[n] = stored
			return nil
		})
	}
	return writing.Wait()
}

// store creates a new record, which spares the server a look-up. If someone else has just created it, it is replaced.
func (i *dnsImport) store(ctx context.Context, record v1.Object) (v1.Object, error) {
	if record.GetUID() == "" {
		if stored, err := i.Create(ctx, record); client.Reason(err) != v1.ReasonAlreadyExists {
			return stored, err
		}
	}
	return i.Put(ctx, record)
}

// await waits for all records. If many have been written, it waits for a sample and
// then lists them, so that only those which have still not settled cost a request each.
func (i *dnsImport) await(ctx context.Context, wait *waiting, stderr io.Writer) error {
	ctx, cancel := wait.withTimeout(ctx)
	defer cancel()
	if !wait.never && len(i.changed) > max(recordsPerWait, len(i.stored.records)/4) {
		if err := i.awaitInBulk(ctx, wait, stderr); err != nil {
			return err
		}
	}
	return wait.all(ctx, i.Client, i.records, io.Discard, stderr)
}

func (i *dnsImport) awaitInBulk(ctx context.Context, wait *waiting, stderr io.Writer) error {
	for sample := range slices.Chunk(i.changed, recordsPerWait) {
		if r, err := await(ctx, i.Client, i.records[sample[len(sample)-1]], stderr); err != nil {
			return wait.explainTimeout(r, err)
		}
	}
	listed, _ := i.List(ctx, v1.KindDNSRecord, i.Namespace()) // without the list, each record is asked for
	byUID := make(map[types.UID]v1.Object, len(listed))
	for _, r := range listed {
		byUID[r.GetUID()] = r
	}
	for _, n := range i.changed {
		if now := byUID[i.records[n].GetUID()]; now != nil && now.GetGeneration() >= i.records[n].GetGeneration() {
			i.records[n] = now
		}
	}
	return nil
}
