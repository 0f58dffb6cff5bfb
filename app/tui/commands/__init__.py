"""What each action does. A handler takes the workbench, and what was typed after its command."""
