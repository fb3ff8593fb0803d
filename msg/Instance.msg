uint16 id          # its pixels' value in the id image
string category
float64 score 1.0  # 0 to 1
