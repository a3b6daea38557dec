package ssh

// TurnPatience lets a test see the end of a wait.
var TurnPatience = &turnPatience
