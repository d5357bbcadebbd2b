package cmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// manualCommand prints one man page, made of the help of all commands.
func manualCommand() *cobra.Command {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n.", "\n\\&.", "\n'", "\n\\&'").Replace
	return &cobra.Command{
		Use:    "man",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run: func(man *cobra.Command, _ []string) {
			out, root := man.OutOrStdout(), man.Root()
			fmt.Fprintf(out, ".TH %s 1 \"\" %q\n.SH NAME\n%s\n", strings.ToUpper(program), root.Version, escape(program+" - "+root.Short))
			section := func(title string, command *cobra.Command) {
				fmt.Fprintf(out, ".SH %s\n%s\n.PP\n.nf\n%s.fi\n", title, escape(cmp.Or(command.Long, command.Short)), escape(command.UsageString()))
			}
			section("DESCRIPTION", root)
			for _, command := range root.Commands() {
				if command.Example != "" {
					section(strings.ToUpper(command.Name()), command)
				}
			}
		},
	}
}
