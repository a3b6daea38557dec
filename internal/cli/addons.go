package cli

import "github.com/spf13/cobra"

func (a *app) addonsCommand() *cobra.Command { return &cobra.Command{Use: "addons"} }
