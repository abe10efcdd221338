"""Unstale. Every Python module is internal; the public interface is described in the manual."""
