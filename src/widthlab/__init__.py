"""What does width buy a neural operator?"""
