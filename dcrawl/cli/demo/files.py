from dcrawl.demo.files import pdf

__all__ = ["pdf"]
