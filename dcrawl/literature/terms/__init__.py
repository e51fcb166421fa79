"""The words and phrases that set some texts apart."""
