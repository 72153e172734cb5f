implementing other;
