"""Following the references and citations of chosen works through OpenAlex."""
