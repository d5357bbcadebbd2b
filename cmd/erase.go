package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/receipt"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

type eraseFlags struct {
	// options has the selection.
	options restructure.EraseOptions
	buckets []string
	// sourcesGiven says that sources is no default.
	sources, sourcesGiven, yes, list bool
	as                               string
}

func (a *app) eraseCommand() *cobra.Command {
	var flags eraseFlags
	command := &cobra.Command{
		Use:   "erase (--user ID | --project ID | --topic TOPIC)... [flags] [INPUT...]",
		Short: "Remove a participant, a project or some of their rows for good",
		Long: `Removes the selected rows from the tree, its Iceberg tables, the source files and the old versions of all of those.
Only a salted hash of each ID is kept, by which later runs leave such rows out. It is safe beside a running service.
After a failure or a kill, run it again. It prints a receipt, and exits with 3 if that lists anything which may still hold such rows.`,
		Example: `  radar-output-restructure erase --user user-1 -F restructure.yml --dry-run
  radar-output-restructure erase --user user-1 --from 2024-03-06 -F restructure.yml --yes --as json > receipt.json
  radar-output-restructure erase --list --user user-1 -o out`,
	}
	set := command.Flags()
	command.RunE = a.withSettings(func(ctx context.Context) error {
		flags.sourcesGiven = set.Changed("sources")
		return a.erase(ctx, flags)
	})
	set.StringArrayVar(&flags.options.Users, "user", nil, "the `ID` of a user, as the records have it; may be repeated")
	set.StringArrayVar(&flags.options.Projects, "project", nil, "the `ID` of a project, as the records have it; may be repeated")
	set.Var((*repeated)(&flags.options.Topics), "topic", "only this `topic`; may be repeated")
	set.StringVar(&flags.options.From, "from", "", "only rows from this `time` on, in UTC unless it has an offset")
	set.StringVar(&flags.options.To, "to", "", "only rows before this `time`")
	set.BoolVar(&flags.options.InAdvance, "in-advance", false, "also take an ID that matches nothing yet, and keep its rows out")
	set.StringSliceVar(&flags.buckets, "bucket", nil, "also search these `buckets`, if paths.bucket spreads the tree")
	set.BoolVar(&flags.sources, "sources", true, "rewrite the source files too; --sources=false leaves them on purpose")
	set.BoolVar(&flags.yes, "yes", false, "do not ask")
	set.BoolVar(&flags.list, "list", false, "erase nothing, and show the erasures so far")
	set.StringVar(&flags.as, "as", "text", "`form` of the receipt or list: text or json")
	a.addRunFlags(set, pollingFlags, "format compression deduplicate cache-size timer")
	set.Lookup("dry-run").Usage = "tell what would go, changing nothing"
	return command
}

func (a *app) erase(ctx context.Context, flags eraseFlags) error {
	if flags.as != "text" && flags.as != "json" {
		return usageError{fmt.Errorf("--as is %q, and must be text or json", flags.as)}
	}
	if flags.list {
		return a.listErasures(ctx, flags)
	}
	asks := !flags.yes && !a.flags.dryRun
	if asks && !term.IsTerminal(int(os.Stdin.Fd())) {
		return usageError{errors.New("an erasure cannot be undone: see what would go with --dry-run, and then give --yes")}
	}
	options, err := a.eraseOptions(ctx, flags)
	if err != nil {
		return err
	}
	if asks {
		if err := a.askToErase(ctx, options, os.Stdin); err != nil {
			return err
		}
	}
	done, err := a.runErasure(ctx, options)
	if err != nil {
		return err
	}
	if err := done.Write(a.stdout, flags.as); err != nil {
		return err
	}
	if len(done.Undecided) > 0 {
		return fmt.Errorf("%w: the receipt names what may still hold erased rows", errDamaged)
	}
	return nil
}

// runErasure does all of the work, or with options.DryRun finds out what that is.
func (a *app) runErasure(ctx context.Context, options restructure.EraseOptions) (receipt.Receipt, error) {
	a.tally = progress.Start(progress.Erase, a.terminal, options.DryRun)
	defer a.tally.EndBar() // the receipt is the summary
	done, err := restructure.Erase(ctx, options)
	return receipt.New(options, done), err
}

func (a *app) listErasures(ctx context.Context, flags eraseFlags) error {
	wanted := flags.options
	if wanted.From+wanted.To != "" {
		return usageError{errors.New("--list takes no --from or --to")}
	}
	from, err := a.openTree(nil)
	if err != nil {
		return err
	}
	proofs, err := catalog.ReadProofs(ctx, from.Target)
	if err != nil {
		return err
	}
	fits := func(values []string, test func(string) bool) bool {
		return len(values) == 0 || slices.ContainsFunc(values, func(value string) bool { return test(value) || test(strings.TrimSpace(value)) })
	}
	proofs = slices.DeleteFunc(proofs, func(proof catalog.Proof) bool {
		return !fits(wanted.Users, func(id string) bool { return proof.IsOf(catalog.Participant{User: id}) }) ||
			!fits(wanted.Projects, func(id string) bool { return proof.IsOf(catalog.Participant{Project: id}) }) ||
			!fits(wanted.Topics, func(topic string) bool { return proof.Topic == "" || proof.Topic == topic })
	})
	if len(proofs) == 0 {
		a.log.Warn("the tree has no such erasure on record")
	}
	return receipt.WriteList(a.stdout, proofs, flags.as)
}

// askToErase shows what a dry run finds.
func (a *app) askToErase(ctx context.Context, options restructure.EraseOptions, answers io.Reader) error {
	options.DryRun = true
	found, err := a.runErasure(ctx, options)
	if err != nil {
		return err
	}
	if err := found.Write(a.stderr, "text"); err != nil {
		return err
	}
	fmt.Fprint(a.stderr, "\nThis cannot be undone. Type yes to erase: ")
	answered := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(answers).ReadString('\n') // an end of input is no consent
		answered <- answer
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case answer := <-answered:
		if !strings.EqualFold(strings.TrimSpace(answer), "yes") {
			return usageError{errors.New("nothing was erased")}
		}
		return nil
	}
}
